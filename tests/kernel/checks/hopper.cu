// Each kernel is right with fault 0. A comment in brackets gives its line a name.

#define WGMMA(d, a, b) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor(a)), "l"(descriptor(b)) : "memory")
#define FENCE() PTX("wgmma.fence.sync.aligned;")
#define COMMIT() PTX("wgmma.commit_group.sync.aligned;")
#define WAIT_GROUP(pending) PTX("wgmma.wait_group.sync.aligned " #pending ";")
#define KEEP(d) asm volatile("" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory")

// Warps 0 to 3 multiply, and warp 4 loads.
KERNEL(specialised) {
  __shared__ __align__(128) int stages[2][576];
  __shared__ uint64_t full[2], empty[2];
  if (THREAD < 4) INIT(THREAD < 2 ? &full[THREAD] : &empty[THREAD - 2], 1);
  __syncthreads();
  if (THREAD == 128) {
#pragma unroll 1
    for (int step = 0; step < (fault == 3 ? 2 : 6); step++) {
      WAIT(&empty[step % 2], step / 2 % 2 ^ 1);
      EXPECT(&full[step % 2], 2304);
      TMA_LOAD(stages[step % 2], data + (fault == 4 ? 0 : 4 * step), 2304, &full[step % 2]);  // [load]
    }
  } else if (THREAD < 128) {
    float d[4] = {};
#pragma unroll 1
    for (int step = 0; step < (fault == 3 ? 2 : 6); step++) {
      WAIT(&full[step % 2], step / 2 % 2 ^ (fault == 3));  // [full]
      FENCE();
      WGMMA(d, stages[step % 2], stages[step % 2] + 512);  // [multiply]
      COMMIT();
      if ((fault == 1 || fault == 4) && THREAD == 0) ARRIVE(&empty[step % 2]);  // [early release]
      WAIT_GROUP(1);  // [one pending]
      if (fault == 2 && THREAD == 0) ARRIVE(&empty[step % 2]);
      if (fault == 0 && THREAD == 0 && step > 0) ARRIVE(&empty[(step - 1) % 2]);
    }
    WAIT_GROUP(0);
    KEEP(d);
    RESULT = d[0] + d[1] + d[2] + d[3];
  }
}

KERNEL(two_loads) {
  __shared__ __align__(128) int first[128], second[128];
  __shared__ uint64_t full;
  if (THREAD == 0) {
    INIT(&full, 1);
    EXPECT(&full, fault == 1 ? 512 : 1024);
    TMA_LOAD(first, data, 512, &full);
    TMA_LOAD(second, data + 128, 512, &full);  // [second load]
  }
  __syncthreads();
  if (fault != 2) WAIT(&full, 0);  // [both]
  RESULT = first[THREAD] + second[THREAD];
}

KERNEL(store_twice) {
  __shared__ __align__(128) int tile[128];
#pragma unroll 1
  for (int step = 0; step < 2; step++) {
    tile[THREAD] = step + THREAD;  // [fill]
    if (fault != 2) PTX("fence.proxy.async;");
    __syncthreads();
    if (THREAD == 0) {
      PTX_WITH("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512;", "l"(data + 512 * (fault == 3 ? blockIdx.x : 2 * blockIdx.x + step)), "r"(SHARED(tile)));  // [store]
      PTX("cp.async.bulk.commit_group;");
      if (fault != 1) PTX("cp.async.bulk.wait_group.read 0;");
    }
    __syncthreads();
  }
}

// Rank 0 loads for both blocks, twice.
extern "C" __global__ void __cluster_dims__(2) multicast(int* data, int fault) {
  __shared__ __align__(128) int tile[128];
  __shared__ uint64_t full;
  if (THREAD == 0) INIT(&full, 1);  // [init in cluster]
  if (fault == 2) __syncthreads();
  else CLUSTER_SYNC();
  int sum = 0;
#pragma unroll 1
  for (int step = 0; step < 2; step++) {
    if (THREAD == 0) EXPECT(&full, 512);
    if (THREAD == 0 && blockIdx.x % 2 == 0)
      PTX_WITH("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 512, [%2], 3;",
               "r"(SHARED(tile)), "l"(data + 128 * step), "r"(SHARED(&full)));
    WAIT(&full, step);
    sum += tile[THREAD];  // [use]
    if (fault != 3) PTX("fence.proxy.async;");
    if (fault == 1) __syncthreads();
    else CLUSTER_SYNC();
  }
  RESULT = sum;
}

// Each warp writes the rows of A that it multiplies itself, and warp 0 writes B.
KERNEL(operands) {
  __shared__ __align__(128) int4 a[128], b[16];
  if (THREAD < 16) b[THREAD] = make_int4(THREAD, 0, 0, 0);  // [write b]
  PTX("fence.proxy.async;");
  if (fault != 1) __syncthreads();
  a[fault == 2 ? 127 - THREAD : THREAD] = make_int4(THREAD, 0, 0, 0);  // [write a]
  PTX("fence.proxy.async;");
  float d[4] = {};
  FENCE();
  WGMMA(d, a, b);  // [product]
  COMMIT();
  WAIT_GROUP(0);
  KEEP(d);
  RESULT = d[0] + d[1] + d[2] + d[3];
}

KERNEL(a_in_registers) {
  __shared__ __align__(128) int4 b[16];
  if (THREAD < 16) b[THREAD] = make_int4(THREAD, 0, 0, 0);
  __syncthreads();
  PTX("fence.proxy.async;");
  float d[4] = {};
#pragma unroll 1
  for (int step = 0; step < 3; step++) {
    int a = data[step * 128 + THREAD];
    FENCE();
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a), "l"(descriptor(b)) : "memory");
    COMMIT();
    if (!fault) WAIT_GROUP(0);
  }
  WAIT_GROUP(0);
  KEEP(d);
  RESULT = d[0] + d[1] + d[2] + d[3];
}
