// What every kernel shares. Each thread works alone, with no shared memory and no barrier, so the
// same source also compiles as C++ and runs as a loop over the threads; the tests do that.

typedef unsigned char u8;
typedef unsigned int u32;

// The one argument of every kernel. It mirrors `Arguments` in program.rs.
struct Arguments {
    u32 threads;
    u32 numbers[7];
    void* arrays[5];
};

struct alignas(16) Four {
    u32 word[4];
};

#ifdef __CUDACC__
#define FUNCTION static __device__ __forceinline__
#define LAUNCHER(name)                                              \
    extern "C" __global__ void name(Arguments arguments) {          \
        u32 thread = blockIdx.x * blockDim.x + threadIdx.x;         \
        if (thread < arguments.threads) name##_thread(arguments, thread); \
    }

// Adds the products of four unsigned and four signed bytes to `sum`.
FUNCTION int dot4(u32 inputs, u32 weights, int sum) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(inputs), "r"(weights));
    return sum;
}
#else
#include <math.h>
#define FUNCTION static inline
#define LAUNCHER(name)                                              \
    extern "C" void name(Arguments arguments) {                     \
        for (u32 thread = 0; thread < arguments.threads; thread++) name##_thread(arguments, thread); \
    }
#define __popc __builtin_popcount

FUNCTION int dot4(u32 inputs, u32 weights, int sum) {
    for (int i = 0; i < 32; i += 8) sum += (int)(u8)(inputs >> i) * (int)(signed char)(weights >> i);
    return sum;
}
#endif

#define KERNEL(name)                                                \
    FUNCTION void name##_thread(const Arguments& in, u32 thread);   \
    LAUNCHER(name)                                                  \
    FUNCTION void name##_thread(const Arguments& in, u32 thread)

// Puts a distance and an index into the ascending list of a thread's `k` nearest, after any equal
// distance, and returns the list's largest distance. A list holds pairs, and starts as all ones.
FUNCTION u32 insert(u32* list, u32 k, u32 distance, u32 index) {
    u32 place = k - 1;
    for (; place > 0 && list[2 * place - 2] > distance; place--) {
        list[2 * place] = list[2 * place - 2];
        list[2 * place + 1] = list[2 * place - 1];
    }
    list[2 * place] = distance;
    list[2 * place + 1] = index;
    return list[2 * k - 2];
}
