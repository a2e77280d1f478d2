// For programs that print what each call answers. They run unchanged on an sm_90 GPU and under fragprobe.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#define SHOW(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

template <class T>
T *upload(const std::vector<T> &values) {
  T *array;
  cudaMalloc(&array, values.size() * sizeof(T));
  cudaMemcpy(array, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return array;
}

template <class T>
std::vector<T> download(const T *array, size_t count) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}

// Small integers, so that every order of summing gives the same bits.
template <class T>
T *numbers(size_t count, unsigned seed) {
  std::vector<T> values(count);
  for (T &value : values) value = T(float(int((seed = seed * 1664525 + 1013904223) >> 16) % 5 - 2));
  return upload(values);
}

// A sum in which each place has its own weight.
template <class T>
double digest(const T *array, size_t count) {
  double sum = 0, weight = 1;
  for (T value : download(array, count)) sum += double(float(value)) * (weight = int(weight * 7 + 3) % 101);
  return sum;
}
#define DIGEST(array, count) printf("  %s holds %.2f\n", #array, digest(array, count))
