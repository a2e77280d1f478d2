// Later launches of a kernel bring their parameters with them, and are checked less.
#include <cstdio>
#include <thread>

struct Pair { char letter; double number; };
struct Large { int values[1000]; };

__global__ void add(char small, long long *sum, Pair pair, short medium) {
  atomicAdd((unsigned long long *)sum, small + pair.letter + (long long)pair.number + medium);
}
__global__ void add_last(long long *sum, Large large) { *sum += large.values[999]; }
__global__ void nothing(int) {}

int in_a_variable = 1;

int main(int count, char **) {
  long long *sum;
  cudaMallocManaged(&sum, sizeof *sum);
  *sum = 0;
  auto launch_many = [=] { for (int i = 0; i < 20; ++i) add<<<1, 1>>>(i, sum, {1, 1000.0 * i}, -2); };
  std::thread other(launch_many);
  launch_many();
  other.join();
  cudaDeviceSynchronize();
  printf("mixed %lld\n", *sum);

  *sum = 0;
  for (Large large = {}; ++large.values[999] <= 3;) add_last<<<1, 1>>>(sum, large);
  cudaDeviceSynchronize();
  printf("large %lld\n", *sum);

  int on_stack = 1;
  auto report = [](const char *name, void *argument, int threads = 1, size_t shared = 0) {
    printf("%s %d\n", name, cudaLaunchKernel((void *)nothing, 1, threads, &argument, shared, 0) != cudaSuccess);
  };
  report("stack", &on_stack);
  report("variable", &in_a_variable);
  report("null", nullptr);
  report("refused before it is read", (void *)8, 2000);
  for (int limit : {60000, 1000, 60000}) {
    cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
    report("shared", &on_stack, 1, 50000);
  }
  fflush(stdout);
  if (count > 1) report("wild", (void *)8);
}
