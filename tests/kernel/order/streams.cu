// A line that is marked "race" gets a finding, whose message has the words after the colon. No other line does.
#include <cuda.h>

#include <cuda/atomic>
#include <thread>

#include "common.cuh"

__constant__ int factor;
__global__ void scale(int *out) { *out = factor; }
__global__ void add_in_block(int *sum) { atomicAdd_block(sum, 1); }

template <bool is_fenced>
__global__ void produce(int *data, volatile int *flag) {
  *data = 1;
  if (is_fenced) __threadfence();
  *flag = 1;
}
__global__ void consume(int *data, int *flag) {
  while (!cuda::atomic_ref<int, cuda::thread_scope_device>(*flag).load(cuda::memory_order_acquire)) {}
  *data += 1;
}

__global__ void fetch(const CUtensorMap *map) {
  __shared__ __align__(128) char tile[256];
  __shared__ unsigned long long full;
  unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&full);
  asm volatile(
      "{ .reg .pred p; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
      "fence.proxy.tensormap::generic.acquire.sys [%2], 128; mbarrier.arrive.expect_tx.shared.b64 _, [%1], 256;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {0, 0}], [%1];"
      "W: mbarrier.try_wait.parity.shared.b64 p, [%1], 0; @!p bra W; }" ::"r"(to), "r"(barrier), "l"(map) : "memory");
}
__global__ void store_in_bulk(char *to) {
  __shared__ __align__(128) int4 tile[4];
  for (int4 &each : tile) each = {};
  asm volatile(
      "fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 64;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(to), "r"((unsigned)__cvta_generic_to_shared(tile)) : "memory");
}

cudaStream_t a, b, apart;
char pageable[4096];

void calls_that_seem_to_wait() {
  char *x = device(), *y = device(), *z = device(), *locked = pinned();
  cudaMemset(x, 0, 64);
  get<<<1, 32, 0, apart>>>(x, 64);  // race: cudaMemset can return before it has finished
  cudaMemcpy(y, pageable, 64, cudaMemcpyHostToDevice);
  get<<<1, 32, 0, apart>>>(y, 64);  // race: which cudaMemcpy on the default stream may still be writing
  cudaMemcpy(z, locked, 64, cudaMemcpyHostToDevice);
  put<<<1, 32, 0, apart>>>(z, 64);
  cudaMemcpy(pageable, z, 64, cudaMemcpyDeviceToHost);  // race: cudaMemcpy on the default stream reads byte 0
}

void calls_that_wait() {
  char *x = device(), *spare = device();
  put<<<1, 32, 0, a>>>(x, 64);
  cudaFree(spare);
  put<<<1, 32, 0, b>>>(x, 64);
  while (cudaStreamQuery(b) != cudaSuccess) {}
  put<<<1, 32, 0, a>>>(x, 64);
  cudaFree(nullptr);
  put<<<1, 32, 0, b>>>(x, 64);  // the same values
  put<<<1, 32, 0, b>>>(x + 8, 8, 1, 2);  // race: Record an event on stream 1 and pass it to cudaStreamWaitEvent for stream 2
}

void symbols_and_frees() {
  int *out = (int *)device();
  scale<<<1, 1, 0, a>>>(out);
  cudaMemcpyToSymbolAsync(factor, pageable, 4, 0, cudaMemcpyHostToDevice, b);  // race: which kernel scale on stream 1 may still be reading
  char *x, *y;
  cudaMallocAsync(&x, 64, a);
  cudaMallocAsync(&y, 64, a);
  put<<<1, 32, 0, b>>>(x + 63, 1);  // race: which cudaMallocAsync on stream 1
  cudaDeviceSynchronize();
  put<<<1, 32, 0, a>>>(x, 64);
  put<<<1, 32, 0, a>>>(y, 64);
  cudaFreeAsync(x, a);
  cudaFreeAsync(y, b);  // race: cudaFreeAsync on stream 2 writes byte 0
}

void rows() {
  char *x = device();
  cudaMemset2DAsync(x, 64, 0, 32, 8, a);
  cudaMemset2DAsync(x + 32, 64, 0, 32, 8, b);
  cudaMemset2DAsync(x + 447, 64, 1, 1, 1, a);  // race: writes byte 447
}

void scopes_and_flags() {
  int *x = (int *)device(), *y = (int *)device(), *z = (int *)device();
  add_in_block<<<1, 1, 0, a>>>(x);
  add<<<1, 1, 0, b>>>((char *)x, 1);  // race: kernel add_in_block
  produce<true><<<1, 1, 0, a>>>(y, y + 1);
  consume<<<1, 1, 0, b>>>(y, y + 1);
  produce<false><<<1, 1, 0, a>>>(z, z + 1);
  consume<<<1, 1, 0, b>>>(z, z + 1);  // race: kernel produce<false>
}

void tensor_maps() {
  char *x = device();
  CUtensorMap map, *live = (CUtensorMap *)device();
  const cuuint64_t sizes[] = {16, 16}, pitch = 32;
  const cuuint32_t box[] = {16, 16}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, x, sizes, &pitch, box, steps, {}, {}, {}, {});
  cudaMemcpyAsync(live, &map, sizeof map, cudaMemcpyHostToDevice, a);
  cudaStreamSynchronize(a);
  fetch<<<1, 1, 0, a>>>(live);
  put<<<1, 32, 0, b>>>(x + 16, 16, 32);
  put<<<1, 32, 0, b>>>(x + 495, 1);  // race: which kernel fetch
  cudaMemcpyAsync(live, &map, sizeof map, cudaMemcpyHostToDevice, b);  // race: which kernel fetch
  store_in_bulk<<<1, 1, 0, a>>>(x + 1024);
  get<<<1, 32, 0, b>>>(x + 1088, 64);
  get<<<1, 32, 0, b>>>(x + 1087, 1);  // race: which kernel store_in_bulk
}

void host_threads() {
  char *x = device();
  put<<<1, 32, 0, cudaStreamPerThread>>>(x, 64);
  std::thread([&] {
    get<<<1, 32, 0, cudaStreamPerThread>>>(x, 64);  // race: the default stream of host thread 2
  }).join();
  put<<<1, 32>>>(x, 64);
}

void streams_that_come_and_go() {
  char *x = device();
  for (int i = 0; i < 3; ++i) {
    cudaStream_t own = blocking();
    put<<<1, 32, 0, own>>>(x, 64);
    cudaStreamSynchronize(own);
    cudaStreamDestroy(own);
  }
  cudaStream_t last = blocking();
  put<<<1, 32, 0, last>>>(x, 64);
  cudaStreamDestroy(last);
  get<<<1, 32, 0, blocking()>>>(x, 64);  // race: kernel put on stream 7
}

int main() {
  char *first = device();
  put<<<1, 32>>>(first, 64);  // before any other stream exists
  a = blocking(), b = blocking();
  cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  get<<<1, 32, 0, apart>>>(first, 64);  // race: Kernel get on stream 3 reads byte 0 of allocation 1
  calls_that_seem_to_wait(), calls_that_wait(), symbols_and_frees(), rows(), scopes_and_flags(), tensor_maps();
  host_threads(), streams_that_come_and_go();
}
