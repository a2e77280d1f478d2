// Makes one shared-memory access a launch, for a profiler to count its wavefronts.
// Each line of stdin is a launch: an instruction, how often to repeat it, and the byte address of
// each of the 32 lanes. A lane whose address is -1 sits out.
#include <cstdio>
#include <cstring>

struct Pattern {
    int address[32];
    int repeats;
    int zero;  // added to the address at each repeat, so that the compiler must keep them all
};

#define ACCESSES(X)                                                               \
    X(ld1, "ld.volatile.shared.u8 %0, [%4];")                                     \
    X(ld2, "ld.volatile.shared.u16 %0, [%4];")                                    \
    X(ld4, "ld.volatile.shared.b32 %0, [%4];")                                    \
    X(ld8, "ld.volatile.shared.v2.b32 {%0, %1}, [%4];")                           \
    X(ld16, "ld.volatile.shared.v4.b32 {%0, %1, %2, %3}, [%4];")                  \
    X(st1, "st.volatile.shared.u8 [%4], %0;")                                     \
    X(st2, "st.volatile.shared.u16 [%4], %0;")                                    \
    X(st4, "st.volatile.shared.b32 [%4], %0;")                                    \
    X(st8, "st.volatile.shared.v2.b32 [%4], {%0, %1};")                           \
    X(st16, "st.volatile.shared.v4.b32 [%4], {%0, %1, %2, %3};")                  \
    X(ldmatrix1, LDMATRIX(".x1", "%0"))                                           \
    X(ldmatrix2, LDMATRIX(".x2", "%0, %1"))                                       \
    X(ldmatrix4, LDMATRIX(".x4", "%0, %1, %2, %3"))                               \
    X(ldmatrix1t, LDMATRIX(".x1.trans", "%0"))                                    \
    X(ldmatrix2t, LDMATRIX(".x2.trans", "%0, %1"))                                \
    X(ldmatrix4t, LDMATRIX(".x4.trans", "%0, %1, %2, %3"))                        \
    X(stmatrix1, STMATRIX(".x1", "%0"))                                           \
    X(stmatrix2, STMATRIX(".x2", "%0, %1"))                                       \
    X(stmatrix4, STMATRIX(".x4", "%0, %1, %2, %3"))                               \
    X(stmatrix1t, STMATRIX(".x1.trans", "%0"))                                    \
    X(stmatrix2t, STMATRIX(".x2.trans", "%0, %1"))                                \
    X(stmatrix4t, STMATRIX(".x4.trans", "%0, %1, %2, %3"))

#define LDMATRIX(form, registers) "ldmatrix.sync.aligned.m8n8" form ".shared.b16 {" registers "}, [%4];"
#if __CUDA_ARCH__ >= 900
#define STMATRIX(form, registers) "stmatrix.sync.aligned.m8n8" form ".shared.b16 [%4], {" registers "};"
#else
#define STMATRIX(form, registers) "trap;"
#endif

#define KERNEL(name, instruction)                                                               \
    extern "C" __global__ void name(const __grid_constant__ Pattern pattern, unsigned* sink) {  \
        __shared__ __align__(1024) char memory[32768];                                          \
        const int own = pattern.address[threadIdx.x];                                           \
        if (own < 0) return;                                                                    \
        unsigned address = __cvta_generic_to_shared(memory) + own;                              \
        unsigned a = threadIdx.x, b = a + 32, c = a + 64, d = a + 96, sum = 0;                  \
        _Pragma("unroll 1") for (int i = 0; i < pattern.repeats; ++i) {                         \
            asm volatile(instruction : "+r"(a), "+r"(b), "+r"(c), "+r"(d) : "r"(address));      \
            sum += a + b + c + d;                                                               \
            address += pattern.zero;                                                            \
        }                                                                                       \
        if (pattern.zero) *sink = sum;                                                          \
    }
ACCESSES(KERNEL)

int main() {
    char name[16];
    Pattern pattern = {};
    while (scanf("%15s %d", name, &pattern.repeats) == 2) {
        for (int& address : pattern.address)
            if (scanf("%d", &address) != 1) return 2;
#define LAUNCH(kernel, instruction) \
    if (!strcmp(name, #kernel)) kernel<<<1, 32>>>(pattern, nullptr);
        ACCESSES(LAUNCH)
    }
    const cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
