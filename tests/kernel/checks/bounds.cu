// Each kernel is right for the index that its test names, and leaves an array for the next one.
#define KERNEL extern "C" __global__ void

template <class Array>
__device__ __forceinline__ void fill(Array &array, const int *data) {
  for (unsigned i = 0; i < sizeof(array) / sizeof(array[0]); ++i) array[i] = data[i];
}

KERNEL shared_arrays(int *data, int i) {
  __shared__ int first[8], second[8], third[8];
  fill(first, data), fill(second, data), fill(third, data);
  *data = first[i & 7] + second[i] + third[i & 7];
}

KERNEL folded_offset(int *data, int i) {
  __shared__ int first[8], second[8], third[8];
  fill(first, data), fill(second, data), fill(third, data);
  *data = first[i & 7] + second[i - 20] + third[i & 7];
}

KERNEL local_arrays(int *data, int i) {
  int first[8], second[8], third[8];
  fill(first, data), fill(second, data + 8), fill(third, data + 16);
  *data = first[i & 7] + second[i] + third[i & 7];
}

KERNEL local_struct(int *data, int i) {
  struct { int head[4], tail[4]; } both;
  int other[8];
  fill(both.head, data), fill(both.tail, data + 4), fill(other, data + 8);
  const int *tail = both.tail;
  *data = tail[i - 4] + other[i & 7];
}

KERNEL shared_union(int *data, int i) {
  __shared__ int before[8];
  __shared__ union { int few[2]; struct { int head[4], tail[4]; } many; } both;
  __shared__ int after[8];
  fill(before, data), fill(both.many.head, data), fill(both.many.tail, data), fill(after, data);
  *data = before[i & 7] + reinterpret_cast<int *>(&both)[i] + after[i & 7];
}

KERNEL dynamic_memory(int *data, int i) {
  __shared__ int fixed[8];
  extern __shared__ int some[];
  extern __shared__ int same[];
  fill(fixed, data);
  for (int j = 0; j < 8; ++j) some[j] = j;
  *data = fixed[i & 7] + same[i];
}

KERNEL walking_pointer(int *data, int i) {
  __shared__ int first[8], second[8];
  fill(first, data), fill(second, data);
  int sum = second[i & 7];
  for (const int *p = first; p <= first + i; ++p) sum += *p;
  *data = sum;
}

__device__ __noinline__ int element(const int *array, int i) { return array[i]; }
__device__ __noinline__ int later_element(const int *array, int i) { return element(array + 4, i - 4); }

KERNEL passed_shared(int *data, int i) {
  __shared__ int first[8], second[8], third[8];
  fill(first, data), fill(second, data), fill(third, data);
  *data = element(first, i & 7) + later_element(second, i) + element(third, i & 7) + element(data, 31);
}

KERNEL passed_local(int *data, int i) {
  int first[8], second[8], third[8];
  fill(first, data), fill(second, data + 8), fill(third, data + 16);
  *data = element(first, i & 7) + later_element(second, i) + element(third, i & 7);
}

struct Pair { const int *from, *to; };
__device__ __noinline__ int twin(const int *p, const volatile Pair &pair) {
  return *reinterpret_cast<const int *>(size_t(pair.to) + (size_t(p) - size_t(pair.from)));
}

KERNEL same_place_in_another(int *data, int i) {
  __shared__ int first[8], second[8];
  fill(first, data), fill(second, data);
  Pair pair{first, second};
  *data = twin(first + i, pair);
}

__device__ void add_to_half_of(unsigned *word, int shift) {
  for (unsigned old = *word, guess = ~old; old != guess;) guess = old, old = atomicCAS(word, guess, guess + (1 << shift));
}

KERNEL short_atomic_by_mask(short *data, int i) { add_to_half_of((unsigned *)((size_t)(data + i) & ~3ull), 16 * (i & 1)); }

KERNEL short_atomic_by_difference(short *data, int i) {
  add_to_half_of((unsigned *)((char *)(data + i) - ((size_t)(data + i) & 2)), 16 * (i & 1));
}

KERNEL pair_of_shorts(short *data, int i) { atomicAdd((unsigned *)data + i / 2, 1); }
