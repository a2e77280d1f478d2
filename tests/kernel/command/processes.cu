// Ways in which a process of a command can behave. The argument chooses one.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void store(int *to) { to[threadIdx.x] = 1; }  // store
__global__ void spin(volatile int *flag) {
  while (*flag == 0) flag[1] = flag[1] + 1;
}

int *allocate(size_t count) {
  int *array = nullptr;
  cudaMalloc(&array, count * sizeof(int));
  return array;
}

extern "C" int right() {
  store<<<1, 32>>>(allocate(32));  // launch
  return cudaDeviceSynchronize();
}

int main(int, char **argv) {
  auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
  if (is("right")) return right();
  if (is("stray")) store<<<1, 33>>>(allocate(32));
  if (is("stray-and-wait")) store<<<1, 33>>>(allocate(32)), puts(""), fflush(stdout), pause();
  if (is("lacking")) cudaGraphCreate(new cudaGraph_t, 0);  // lacking
  if (is("ignored")) cudaLaunchKernel((void *)store, 1, 2048, nullptr, 0, nullptr), right();  // ignored
  if (is("closing")) right(), closefrom(3), right();
  if (is("crash")) return *allocate(1);                    // crash
  if (is("slow")) sleep(1), right(), sleep(1), right();
  if (is("late-fork") && !right() && fork() == 0) store<<<1, 32>>>(nullptr);  // late
  if (is("late-fork")) wait(nullptr);
  if (is("fork")) {
    bool is_child = fork() == 0;
    right();
    if (!is_child) wait(nullptr);
  }
  if (is("many")) {
    atexit([] { printf("clean %d\n", cudaFree(allocate(1))); });
    for (int i = 0;; ++i) right(), printf("%d\n", i);
  }
  if (is("large")) {
    size_t free, total, count;
    cudaMemGetInfo(&free, &total), count = free / 8;
    store<<<1, 32>>>(allocate(count) + count - 32);
    return cudaDeviceSynchronize();
  }
  if (is("spin")) {
    int *flag = allocate(2);
    cudaMemset(flag, 0, 8);
    printf("%d\n", getpid()), fflush(stdout);
    spin<<<1, 1>>>(flag);
  }
}
