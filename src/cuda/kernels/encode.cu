// From pixels to packed codes: a thread for each patch. The arithmetic is that of weights.rs.
//
// The sizes are macros, so that a patch and its sums live in registers: SIDE, CHANNELS, BRANCHES,
// GROUPS (of four hidden units) and OUTPUTS (of a branch, rounded up to four), of which BITS count.

#define ROW (SIDE * CHANNELS)
#define FOURS ((SIDE * ROW + 15) / 16)

KERNEL(encode) {
    const u8* pixels = (const u8*)in.arrays[0];
    // Every thread reads the same weights in the same order, so each load is one broadcast.
    const Four* weights = (const Four*)in.arrays[1];
    u32* codes = (u32*)in.arrays[2];
    u32 patch = in.numbers[0] + thread, columns = in.numbers[1], stride = in.numbers[2];
    u32 x = patch % columns * stride, y = patch / columns * stride;
    // The last column and row end at the edge.
    x = x < in.numbers[3] ? x : in.numbers[3];
    y = y < in.numbers[4] ? y : in.numbers[4];
    u32 pitch = in.numbers[5];
    pixels += (unsigned long long)y * pitch + x * CHANNELS;

    u32 inputs[4 * FOURS] = {};
#pragma unroll
    for (int i = 0; i < SIDE * ROW; i++) inputs[i / 4] |= (u32)pixels[i / ROW * pitch + i % ROW] << (i % 4 * 8);

    u32 code[3] = {};
    for (int branch = 0; branch < BRANCHES; branch++) {
        int sums[OUTPUTS] = {};
        for (int group = 0; group < GROUPS; group++) {
            Four gains = *weights++, biases = *weights++;
            u32 hidden = 0;
#pragma unroll
            for (int unit = 0; unit < 4; unit++) {
                int sum = 0;
#pragma unroll
                for (int i = 0; i < FOURS; i++) {
                    Four four = *weights++;
#pragma unroll
                    for (int j = 0; j < 4; j++) sum = dot4(inputs[4 * i + j], four.word[j], sum);
                }
                int value = (sum * (int)gains.word[unit] + (int)biases.word[unit]) >> 16;
                hidden |= (u32)(value < 0 ? 0 : value > 255 ? 255 : value) << (8 * unit);
            }
#pragma unroll
            for (int i = 0; i < OUTPUTS; i += 4) {
                Four four = *weights++;
#pragma unroll
                for (int j = 0; j < 4; j++) sums[i + j] = dot4(hidden, four.word[j], sums[i + j]);
            }
        }
#pragma unroll
        for (int i = 0; i < OUTPUTS; i += 4) {
            Four gains = *weights++, biases = *weights++;
#pragma unroll
            for (int j = 0; j < 4; j++) {
                int bit = branch * BITS + i + j;
                u32 set = i + j < BITS && sums[i + j] * (int)gains.word[j] + (int)biases.word[j] < 0;
#pragma unroll
                for (int word = 0; word < 3; word++) code[word] |= bit / 32 == word ? set << bit % 32 : 0;
            }
        }
    }
    for (int word = 0; word < 3; word++) codes[3 * thread + word] = code[word];
}
