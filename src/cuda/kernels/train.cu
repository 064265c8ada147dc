// The pairwise losses and the optimiser. Their twins on the CPU are in train/fused.

// A thread for each ordered pair of rows: log(distance + ε), and its slope. Equal rows have none.
KERNEL(repulsion_pairs) {
    u32 rows = in.numbers[0], width = in.numbers[1], i = thread / rows, j = thread % rows;
    const float* values = (const float*)in.arrays[0];
    const float* constants = (const float*)in.arrays[1];  // ε, and log ε: ε may be subnormal.
    float distance = 0;
    for (u32 k = 0; k < width; k++) distance += fabsf(values[i * width + k] - values[j * width + k]);
    ((float*)in.arrays[2])[thread] = i == j ? 0 : distance == 0 ? constants[1] : logf(distance + constants[0]);
    ((float*)in.arrays[3])[thread] = distance == 0 ? 0 : 1 / (distance + constants[0]);
}

// A thread for each value: the sum of the slopes of its row's pairs, each with its sign.
KERNEL(repulsion_gradient) {
    u32 rows = in.numbers[0], width = in.numbers[1], i = thread / width, k = thread % width;
    const float *values = (const float*)in.arrays[0], *slopes = (const float*)in.arrays[1];
    float own = values[thread], sum = 0;
    for (u32 j = 0; j < rows; j++) {
        float other = values[j * width + k];
        sum += own > other ? slopes[i * rows + j] : own < other ? -slopes[i * rows + j] : 0;
    }
    ((float*)in.arrays[2])[thread] = sum;
}

// A thread for each anchor and other patch: the target and the prediction before they are
// normalised, and the closeness that the prediction is a power of. An anchor's own are 0, 0 and 1.
KERNEL(neighbour_pairs) {
    u32 rows = in.numbers[0], bits = in.numbers[1], width = in.numbers[2];
    u32 anchor = thread / rows, other = thread % rows;
    const float *outputs = (const float*)in.arrays[0], *pixels = (const float*)in.arrays[1];
    // The floor, scale and power of the pixel distance, then of the code distance.
    const float* constants = (const float*)in.arrays[2];
    float squared = constants[0], hamming = constants[3];
    for (u32 k = 0; k < width; k++) {
        float difference = pixels[anchor * width + k] - pixels[other * width + k];
        squared += difference * difference;
    }
    for (u32 k = 0; k < bits; k++) {
        float a = outputs[anchor * bits + k], b = outputs[other * bits + k];
        hamming += a + b - 2 * a * b;
    }
    float* planes = (float*)in.arrays[3];
    planes[thread] = anchor == other ? 0 : powf(constants[1] / squared, constants[2]);
    planes[in.threads + thread] = anchor == other ? 0 : powf(constants[4] / hamming, constants[5]);
    planes[2 * in.threads + thread] = anchor == other ? 1 : constants[4] / hamming;
}

// A thread for each parameter.
KERNEL(adamw) {
    float *parameter = (float*)in.arrays[0] + thread, *m = (float*)in.arrays[1] + thread, *v = (float*)in.arrays[2] + thread;
    float gradient = ((const float*)in.arrays[3])[thread];
    const float* factors = (const float*)in.arrays[4];  // keep, rate, unbias, the two betas, and ε.
    *m = factors[3] * *m + (1 - factors[3]) * gradient;
    *v = factors[4] * *v + (1 - factors[4]) * gradient * gradient;
    *parameter = factors[0] * *parameter - factors[1] * *m / (sqrtf(*v) * factors[2] + factors[5]);
}
