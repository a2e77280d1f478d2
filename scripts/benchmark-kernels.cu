// Kernels without tensor cores, for benchmark-launches.py. The argument names one. It is launched, a plain
// loop computes the same on the host, and the program prints that loop's time and compares the two.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

using Words = std::vector<uint32_t>;
using Floats = std::vector<float>;

template <class T> T *upload(const std::vector<T> &values) {
  T *copy;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

template <class T> T *fresh(size_t count) {
  T *memory;
  cudaMalloc(&memory, count * sizeof(T));
  return memory;
}

__host__ __device__ inline uint32_t scrambled(uint32_t x) {
  x = x * 1664525 + 1013904223;
  return x ^ x >> 15;
}

// Whole numbers below `limit`, so that sums of floats are exact.
template <class T> std::vector<T> random_values(size_t count, uint32_t limit) {
  std::vector<T> values(count);
  uint32_t state = count;
  for (T &each : values) each = (state = scrambled(state)) % limit;
  return values;
}

template <class T, class Loop> int compare(const T *output, size_t count, Loop loop) {
  std::vector<T> got(count), expected(count);
  if (cudaMemcpy(got.data(), output, count * sizeof(T), cudaMemcpyDeviceToHost)) return 1;
  const auto start = std::chrono::steady_clock::now();
  loop(expected.data());
  printf("native %.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return got != expected;
}

// For kernels whose threads each compute one value on their own.
template <class T, class Function> __global__ void each_thread(T *out, int count, Function function) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = function(i);
}

template <class T, class Function> int run_each(int count, int block, Function on_device, Function on_host) {
  T *out = fresh<T>(count);
  each_thread<<<(count + block - 1) / block, block>>>(out, count, on_device);
  return compare(out, count, [&](T *expected) {
    for (int i = 0; i < count; ++i) expected[i] = on_host(i);
  });
}

struct Hash {
  int steps;
  __host__ __device__ uint32_t operator()(uint32_t x) const {
    for (int step = 0; step < steps; ++step) x = scrambled(x) + step;
    return x;
  }
};

struct Recurrence {
  int steps;
  __host__ __device__ float operator()(int i) const {
    float x = i;
    for (int step = 0; step < steps; ++step) x = x > 40 ? x - 33.25f : 2 * x + 1.5f;
    return x;
  }
};

struct Chase {
  const uint32_t *next;
  int steps;
  __host__ __device__ uint32_t operator()(uint32_t place) const {
    for (int step = 0; step < steps; ++step) place = next[(place + step) % 4096];
    return place;
  }
};

struct Collatz {
  __host__ __device__ uint32_t operator()(int i) const {
    uint32_t steps = 0;
    for (uint64_t x = i + 1; x != 1; ++steps) x = x % 2 ? 3 * x + 1 : x / 2;
    return steps;
  }
};

struct Euclid {
  __host__ __device__ uint32_t operator()(int i) const {
    uint32_t a = scrambled(i) | 1, b = scrambled(a);
    while (b) {
      const uint32_t rest = a % b;
      a = b, b = rest;
    }
    return a;
  }
};

struct Axpy {
  const float *x, *y;
  __host__ __device__ float operator()(int i) const { return 3 * x[i] + y[i]; }
};

struct Stencil {
  const float *x;
  __host__ __device__ float operator()(int i) const {
    const float sum = x[i] - 2 * x[i + 1] + x[i + 2];
    return sum > 0 ? sum : 0;
  }
};

constexpr int BLOCK = 256, STEPS = 4096;

__global__ void block_sums(const uint32_t *values, uint32_t *out) {
  __shared__ uint32_t partial[BLOCK / 32];
  for (int step = 0; step < STEPS; ++step) {
    uint32_t sum = values[step * BLOCK + threadIdx.x];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int warp = 1; warp < BLOCK / 32; ++warp) sum += partial[warp];
      out[step] = sum;
    }
    __syncthreads();
  }
}

__global__ void running_sums(const uint32_t *values, uint32_t *out) {
  __shared__ uint32_t partial[BLOCK / 32];
  uint32_t carry = 0;
  for (int step = 0; step < STEPS; ++step) {
    uint32_t sum = values[step * BLOCK + threadIdx.x];
    for (int distance = 1; distance < 32; distance *= 2) {
      const uint32_t below = __shfl_up_sync(~0u, sum, distance);
      if (threadIdx.x % 32 >= distance) sum += below;
    }
    if (threadIdx.x % 32 == 31) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    sum += carry;
    for (int warp = 0; warp < BLOCK / 32; ++warp) {
      carry += partial[warp];
      if (warp < threadIdx.x / 32) sum += partial[warp];
    }
    out[step * BLOCK + threadIdx.x] = sum;
    __syncthreads();
  }
}

int run_steps(bool is_running) {
  const Words values = random_values<uint32_t>(STEPS * BLOCK, 1000);
  const size_t count = is_running ? values.size() : STEPS;
  uint32_t *out = fresh<uint32_t>(count);
  (is_running ? running_sums : block_sums)<<<1, BLOCK>>>(upload(values), out);
  return compare(out, count, [&](uint32_t *expected) {
    uint32_t sum = 0;
    if (is_running)
      for (size_t i = 0; i < values.size(); ++i) expected[i] = sum += values[i];
    else
      for (size_t i = 0; i < values.size(); ++i) expected[i / BLOCK] += values[i];
  });
}

// Each of 16 x 16 threads computes EACH x EACH elements.
template <int EACH> __global__ void tiled_gemm(const float *a, const float *b, float *c, int n) {
  constexpr int TILE = 16 * EACH;
  __shared__ float left[TILE][16], right[16][TILE];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE, col = blockIdx.x * TILE;
  float sums[EACH][EACH] = {};
  for (int first = 0; first < n; first += 16) {
    for (int i = 0; i < TILE; i += 16) {
      left[y + i][x] = a[(row + y + i) * n + first + x];
      right[y][x + i] = b[(first + y) * n + col + x + i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < EACH; ++i)
        for (int j = 0; j < EACH; ++j) sums[i][j] += left[y * EACH + i][k] * right[k][x * EACH + j];
    __syncthreads();
  }
  for (int i = 0; i < EACH; ++i)
    for (int j = 0; j < EACH; ++j) c[(row + y * EACH + i) * n + col + x * EACH + j] = sums[i][j];
}

template <int EACH> int run_gemm(int n) {
  const Floats a = random_values<float>(n * n, 8), b = random_values<float>(n * n, 5);
  float *c = fresh<float>(n * n);
  tiled_gemm<EACH><<<dim3(n / 16 / EACH, n / 16 / EACH), dim3(16, 16)>>>(upload(a), upload(b), c, n);
  return compare(c, n * n, [&](float *expected) {
    for (int i = 0; i < n; ++i)
      for (int k = 0; k < n; ++k)
        for (int j = 0; j < n; ++j) expected[i * n + j] += a[i * n + k] * b[k * n + j];
  });
}

template <class T, int BINS> __global__ void histogram(const uint32_t *values, int count, T *out) {
  __shared__ T bins[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) bins[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[values[i]], T(1));
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&out[bin], bins[bin]);
}

template <class T, int BINS> int run_histogram(int count) {
  const Words values = random_values<uint32_t>(count, BINS);
  T *out = upload(std::vector<T>(BINS));
  histogram<T, BINS><<<128, BLOCK>>>(upload(values), count, out);
  return compare(out, BINS, [&](T *expected) {
    for (uint32_t value : values) expected[value] += 1;
  });
}

__global__ void add_step(uint32_t *values, int step) { values[threadIdx.x] += step + threadIdx.x; }

__global__ void rotate(uint32_t *values, int step) {
  __shared__ uint32_t copy[BLOCK];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = copy[(threadIdx.x + 1) % BLOCK] + step;
}

int run_tiny(bool rotates, int launches) {
  const int count = rotates ? BLOCK : 32;
  uint32_t *values = upload(Words(count));
  for (int step = 0; step < launches; ++step) (rotates ? rotate : add_step)<<<1, count>>>(values, step);
  return compare(values, count, [&](uint32_t *expected) {
    for (int step = 0; step < launches; ++step) {
      const Words old(expected, expected + count);
      for (int i = 0; i < count; ++i) expected[i] = step + (rotates ? old[(i + 1) % BLOCK] : old[i] + i);
    }
  });
}

int main(int argc, char **argv) {
  constexpr int LONG = 200000, MANY = 1 << 23;
  const std::map<std::string, std::function<int()>> cases = {
      {"hash", [] { return run_each<uint32_t>(32, 32, Hash{LONG}, Hash{LONG}); }},
      {"recurrence", [] { return run_each<float>(32, 32, Recurrence{LONG}, Recurrence{LONG}); }},
      {"chase", [] {
         const Words next = random_values<uint32_t>(4096, 4096);
         return run_each<uint32_t>(32, 32, Chase{upload(next), LONG}, Chase{next.data(), LONG});
       }},
      {"block-sums", [] { return run_steps(false); }},
      {"running-sums", [] { return run_steps(true); }},
      {"gemm-1x1", [] { return run_gemm<1>(512); }},
      {"gemm-4x4", [] { return run_gemm<4>(768); }},
      {"histogram", [] { return run_histogram<uint32_t, 256>(MANY); }},
      {"float-histogram", [] { return run_histogram<float, 2048>(MANY); }},
      {"tiny", [] { return run_tiny(false, 3000); }},
      {"tiny-shared", [] { return run_tiny(true, 3000); }},
      {"axpy", [] {
         const Floats x = random_values<float>(MANY, 100), y = random_values<float>(MANY, 7);
         return run_each<float>(MANY, BLOCK, Axpy{upload(x), upload(y)}, Axpy{x.data(), y.data()});
       }},
      {"stencil", [] {
         const Floats x = random_values<float>(MANY + 2, 100);
         return run_each<float>(MANY, BLOCK, Stencil{upload(x)}, Stencil{x.data()});
       }},
      {"collatz", [] { return run_each<uint32_t>(1 << 18, BLOCK, Collatz{}, Collatz{}); }},
      {"euclid", [] { return run_each<uint32_t>(1 << 20, BLOCK, Euclid{}, Euclid{}); }},
  };
  return argc == 2 && cases.count(argv[1]) ? cases.at(argv[1])() : 2;
}
