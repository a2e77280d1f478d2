// Where every function of CUDA's headers leads, unless another file here defines it. build/stand_in.py writes the
// few instructions for each. They put the function's name in front of the arguments that are on the stack.
#include <stdint.h>
#include <string.h>

#include "channel.h"

// 24 in all, as in runtime/calls.py. Those that a function lacks hold garbage.
#ifdef __x86_64__
#define IN_REGISTERS(T) T a, T b, T c, T d, T e, T f
#define ON_STACK(T) T g, T h, T i, T j, T k, T l, T m, T n, T o, T p, T q, T r, T s, T t, T u, T v, T w, T x
#else
#define IN_REGISTERS(T) T a, T b, T c, T d, T e, T f, T g, T h
#define ON_STACK(T) T i, T j, T k, T l, T m, T n, T o, T p, T q, T r, T s, T t, T u, T v, T w, T x
#endif

extern "C" uint64_t fragprobe_enter(IN_REGISTERS(uint64_t), const char *name, void * /* return address */,
                                    ON_STACK(uint64_t), double first_float, double second_float) {
  struct {
    uint64_t words[24];
    double floats[2];
  } arguments = {{IN_REGISTERS(), ON_STACK()}, {first_float, second_float}};
  return fragprobe::call_for_word(name, {}, {(const unsigned char *)&arguments, sizeof arguments});
}
