// The nearest codes by Hamming distance, and the nearest patches by pixel distance.

// A thread for each query and slice of the codes. Neighbouring threads have the same slice, so each
// load of four codes is one broadcast. Codes come in order of id, so a tie keeps the lower id.
KERNEL(nearest_codes) {
    u32 queries = in.numbers[0], count = in.numbers[1], slice = in.numbers[2], k = in.numbers[3];
    const Four* codes = (const Four*)in.arrays[0];
    // A query's three words, and the distance that a hit must be below.
    Four query = ((const Four*)in.arrays[1])[thread % queries];
    u32* list = (u32*)in.arrays[2] + 2ull * k * thread;
    u32 first = thread / queries * slice, end = first + slice < count ? first + slice : count;
    u32 limit = query.word[3];
    for (u32 index = first; index < end; index += 4) {
        Four a = codes[index / 4 * 3], b = codes[index / 4 * 3 + 1], c = codes[index / 4 * 3 + 2];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            u32 x = a.word[i] ^ query.word[0], y = b.word[i] ^ query.word[1], z = c.word[i] ^ query.word[2];
            // One population count is a lower bound that turns away nearly every code.
            if ((u32)__popc(x | y | z) >= limit) continue;
            u32 distance = __popc(x) + __popc(y) + __popc(z);
            if (distance < limit && index + i < end) {
                u32 largest = insert(list, k, distance, index + i);
                limit = largest < limit ? largest : limit;
            }
        }
    }
}

// A thread for each query, which meets the `reach` patches from its own start on.
KERNEL(nearest_patches) {
    u32 width = in.numbers[0], reach = in.numbers[1], k = in.numbers[2];
    const u8* patches = (const u8*)in.arrays[0];
    const u8* query = (const u8*)in.arrays[1] + (unsigned long long)thread * width;
    u32 first = ((const u32*)in.arrays[2])[thread], limit = ~0u;
    u32* list = (u32*)in.arrays[3] + 2ull * k * thread;
    for (u32 index = first; index < first + reach; index++) {
        const u8* patch = patches + (unsigned long long)index * width;
        u32 distance = 0;
        for (u32 i = 0; i < width && distance < limit; i++) distance += (patch[i] - query[i]) * (patch[i] - query[i]);
        if (distance < limit) limit = insert(list, k, distance, index);
    }
}
