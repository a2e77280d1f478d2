// Host code that uses managed and pinned memory. See streams.cu for the marks.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "common.cuh"

__managed__ int variable;
__global__ void set_variable() { variable = 1; }

template <bool is_fenced>
__global__ void announce(int *data, volatile int *flag) {
  *data = 1;
  if (is_fenced) __threadfence_system();
  *flag = 1;
}

volatile int sink;

void too_early() {
  char *x = managed(), *y = managed(), *sum = managed();
  put<<<1, 32>>>(x, 64);
  sink = x[5];  // race: Host code reads byte 5 of allocation 1, from cudaMallocManaged
  get<<<1, 32>>>(y, 64);
  sink = y[5];
  y[5] = 1;  // race: kernel get on the default stream may still be reading
  add<<<1, 32>>>(sum, 1);
  REQUIRE(*(int *)sum == 1);  // race: Wait for it first
  set_variable<<<1, 1>>>();
  sink = variable;  // race: kernel set_variable
}

void copies() {
  char *x = device(), *from = pinned(), *to = pinned(), *big = device(1 << 16);
  cudaMemcpyAsync(x, from, 64, cudaMemcpyHostToDevice);
  memset(from, 1, 64);  // race: cudaMemcpyAsync on the default stream may still be reading
  cudaMemcpyAsync(to, x, 64, cudaMemcpyDeviceToHost);
  sink = to[63];  // race: reads byte 63
  std::vector<char> own(1 << 16);
  cudaHostRegister(own.data(), own.size(), 0);
  for (int i = 0; i < 2; ++i) cudaMemcpyAsync(own.data(), big, own.size(), cudaMemcpyDeviceToHost);
  sink = own[10000];  // race: of the memory from cudaHostRegister
  cudaStreamSynchronize(0);
  cudaHostUnregister(own.data());
}

void other_bytes_of_the_page() {
  char *x = managed();
  put<<<1, 32>>>(x, 100, 2);
  for (int i = 1; i < 200; i += 2) x[i] += 7;
  char **pointer = (char **)(x + 256);
  sink = x[198];  // race: reads byte 198
  put<<<1, 32>>>(x + 515, 1);
  sink = *(short *)(x + 512);
  sink = *(int *)(x + 512);  // race: reads byte 515
  put<<<1, 32>>>(x, 1);
  cudaMalloc(pointer, 4);
  REQUIRE(*pointer && x[199] == 7);
}

void threads() {
  char *x = managed();
  put<<<1, 32>>>(x, 64);
  std::vector<std::thread> team;
  for (int t = 1; t <= 4; ++t)
    team.emplace_back([=] {
      for (int i = 0; i < 64; ++i) {
        x[64 * t + i] = t;
        if (i % 8 == t) put<<<1, 32>>>(x, 64), cudaDeviceSynchronize(), put<<<1, 32>>>(x, 64);
      }
    });
  for (std::thread &each : team) each.join();
  cudaDeviceSynchronize();
  for (int i = 64; i < 320; ++i) REQUIRE(x[i] == i / 64);
}

void system_calls() {
  const int size = 1 << 16;
  char *x = managed(2 * size);
  memset(x + 64, 3, size);
  FILE *file = tmpfile();
  const auto guard = [&] { put<<<1, 32>>>(x, 2, 2 * size - 1); };
  guard();
  REQUIRE(write(fileno(file), x + 64, 8) == 8);
  guard();
  REQUIRE(pread(fileno(file), x + 8, 8, 0) == 8 && x[15] == 3);
  guard();
  REQUIRE(fwrite(x + 4096, 2, 8192, file) == 8192);
  rewind(file);
  guard();
  REQUIRE(fread(x + size + 4096, 4, 8192, file) == 4098 && x[size + 4096 + 16391] == 3);
  guard();
  REQUIRE(std::ofstream("/dev/null").write(x + 4096, 8192).good());
  int ends[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  iovec parts[] = {{x + 64, 3}, {x + 32, 2}};
  msghdr message = {nullptr, 0, parts, 2};
  guard();
  REQUIRE(sendmsg(ends[0], &message, 0) == 5 && sendto(ends[0], x + 64, 6, 0, nullptr, 0) == 6);
  REQUIRE(recvfrom(ends[1], x + 16, 8, 0, nullptr, nullptr) == 5 && x[18] == 3 && x[19] == 0);
  REQUIRE(recvmsg(ends[1], &message, 0) == 5 && message.msg_flags == MSG_TRUNC && x[33] == 3);
  REQUIRE(pwritev(fileno(file), parts, 2, 0) == 5 && preadv(fileno(file), parts, 2, 0) == 5);
  guard();
  pid_t child = fork();
  if (child == 0) _exit(x[64]);
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
  REQUIRE(write(fileno(file), x, 8) == 8);  // race: reads byte 0
}

// No function of the library stands between these system calls and the pages.
void pages_whose_work_has_ended() {
  const int size = 8192, zeros = open("/dev/zero", O_RDONLY);
  char *x = pinned(3 * size), *y = device(3 * size);
  cudaStream_t streams[] = {blocking(), blocking(), blocking()};
  for (int i = 0; i < 9; ++i) {
    cudaStreamSynchronize(streams[i % 3]);
    REQUIRE(syscall(SYS_read, zeros, x + i % 3 * size, size) == size);
    cudaMemcpyAsync(y + i % 3 * size, x + i % 3 * size, size, cudaMemcpyDefault, streams[i % 3]);
  }
  cudaDeviceSynchronize();
  put<<<1, 32, 0, streams[0]>>>(x, 1);
  get<<<1, 32, 0, streams[1]>>>(x + 1, 1);
  get<<<1, 32, 0, streams[2]>>>(x + 2, 1);
  cudaStreamSynchronize(streams[1]);
  sink = x[0];  // race: kernel put on stream 1
  for (int i = 0; i < 50; ++i) put<<<1, 32>>>(y = i ? y + 4096 : pinned(50 * 4096), 1);
  sink = y[-40 * 4096];  // race: reads byte 36,864
}

void mutex_beside_the_data() {
  char *x = managed();
  std::mutex *mutex = new (x + 64) std::mutex;
  mutex->lock();
  put<<<1, 32>>>(x, 64);
  std::thread waiter([=] { std::lock_guard<std::mutex> held(*mutex); });
  usleep(50000);
  mutex->unlock();
  waiter.join();
}

void blocked_signals() {
  char *x = managed();
  put<<<1, 32>>>(x, 64);
  std::thread([=] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    x[64] = 1;
    sink = x[7];  // race: reads byte 7
  }).join();
}

void flags() {
  int *x = (int *)pinned(), *y = (int *)pinned();
  announce<true><<<1, 1>>>(x, x + 1);
  while (!((volatile int *)x)[1]) {}
  sink = *x;
  announce<false><<<1, 1>>>(y, y + 1);
  while (!((volatile int *)y)[1]) {}
  sink = *y;  // race: kernel announce<false>
}

void host_functions() {
  char *x = managed();
  put<<<1, 32>>>(x, 64);
  cudaLaunchHostFunc(0, [](void *bytes) { sink = *(char *)bytes; }, x);
}

void own_signal_handler() {
  static sigjmp_buf back;
  signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
  char *x = managed(), *forbidden = device();
  put<<<1, 32>>>(x, 64);
  REQUIRE(sigsetjmp(back, 1) || (sink = *forbidden, false));
  sink = x[64];
  static struct sigaction chained = {}, old;
  chained.sa_handler = [](int number) { ++sink, old.sa_handler(number); };
  sigaction(SIGSEGV, &chained, &old);
  sink = x[65];
  REQUIRE(sigsetjmp(back, 1) ? sink == 1 : (sink = *forbidden, false));
  REQUIRE(signal(SIGSEGV, SIG_DFL) == chained.sa_handler);
  sink = x[0];  // race: reads byte 0
}

int main(int count, char **) {
  too_early(), copies(), other_bytes_of_the_page(), threads(), system_calls(), flags(), host_functions();
  pages_whose_work_has_ended(), mutex_beside_the_data(), blocked_signals();
  char *forbidden = device(), *x = managed();
  put<<<1, 32>>>(x, 64);
  if (count > 1) sink = *forbidden;  // crash
  own_signal_handler();
}
