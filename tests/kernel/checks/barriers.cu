// Each kernel is right with fault 0. A comment in brackets gives its line a name.

KERNEL(exchange) {
  __shared__ int tile[128], other[128];
  int sum = 0;
  for (int step = 0; step < 3; step++) {
    tile[THREAD] = data[step * 128 + THREAD];  // [put]
    other[THREAD] = sum;
    if (fault != 1 && !(fault == 3 && blockIdx.x == 2)) __syncthreads();
    sum += tile[127 - THREAD];  // [get]
    sum += other[THREAD ^ 64] * sum;
    if (fault != 2) __syncthreads();
  }
  RESULT = sum;
}

KERNEL(neighbouring_bytes) {
  __shared__ __align__(16) char bytes[128];
  if (THREAD < 8) reinterpret_cast<int4*>(bytes)[THREAD] = make_int4(0, 0, 0, 0);
  __syncthreads();
  int own = THREAD % 32 * 4 + THREAD / 32;
  bytes[own] = data[THREAD];  // [byte]
  PTX("");
  RESULT = fault ? reinterpret_cast<short*>(bytes)[own / 2] : bytes[own];
}

KERNEL(same_value) {
  __shared__ int value;
  int own = fault == 1 || (fault == 2 && blockIdx.x == 3) ? THREAD / 32 : 0;
  value = data[blockIdx.x + own];  // [same]
  PTX("");
  RESULT = value;
}

KERNEL(same_value_in_turn) {
  __shared__ int value;
  if (THREAD < 32) {
    value = data[1];  // [first turn]
    PTX("");
    RESULT = value;
  }
  PTX("");
  if (THREAD >= 32) {
    value = data[1 + fault];
    PTX("");
    RESULT = value + 1;
  }
}

KERNEL(histogram) {
  __shared__ int bins[32];
  if (THREAD < 32) bins[THREAD] = 0;  // [clear]
  if (fault != 1) __syncthreads();
  atomicAdd(&bins[data[blockIdx.x * 128 + THREAD] % 32], 1);  // [count]
  if (fault != 2) __syncthreads();
  RESULT = bins[THREAD % 32];
}

KERNEL(flag) {
  __shared__ int message[32];
  __shared__ volatile int is_ready;
  if (THREAD == 0) is_ready = 0;
  __syncthreads();
  if (THREAD >= 96) {
    if (!fault) message[THREAD % 32] = data[THREAD];
    __threadfence_block();
    __syncwarp();
    is_ready = 1;
    PTX("");
    if (fault) message[THREAD % 32] = data[THREAD] + 1;  // [after flag]
  } else {
    while (!is_ready) {}
    __threadfence_block();
    RESULT = message[THREAD % 32];
  }
}

KERNEL(last_one_adds_up) {
  __shared__ int parts[4], finished;
  if (THREAD == 0) finished = 0;
  __syncthreads();
  if (THREAD % 32) return;
  parts[THREAD / 32] = data[THREAD];
  __threadfence_block();
  if (atomicAdd(&finished, 1) != 3) return;
  if (fault != 1) __threadfence_block();
  RESULT = parts[0] + parts[1] + parts[2] + parts[3];
}

KERNEL(lock) {
  __shared__ int is_taken, sum;
  if (THREAD == 0) is_taken = sum = 0;
  __syncthreads();
  if (THREAD % 32) return;
  while (atomicCAS(&is_taken, 0, 1)) {}
  __threadfence_block();
  RESULT = sum += data[THREAD];
  __threadfence_block();
  atomicExch(&is_taken, 0);
}

KERNEL(named) {
  __shared__ int tile[64];
  if (THREAD < 32) {
    if (fault != 1) tile[THREAD] = data[THREAD];
    PTX("bar.arrive 1, 64;");
    if (fault == 1) tile[THREAD] = data[THREAD] + 1;
  } else if (THREAD < 64) {
    PTX("bar.sync 1, 64;");
    RESULT = tile[THREAD % 32];  // [after sync]
  } else {
    PTX("bar.sync 2, 64;");
    if (fault == 2) RESULT = tile[THREAD % 32] + 1;
  }
}

KERNEL(early_exit) {
  __shared__ int tile[128];
  tile[THREAD] = data[THREAD];
  if (THREAD >= 64) return;
  __syncthreads();
  RESULT = tile[THREAD + 64];
}

KERNEL(pipeline) {
  __shared__ __align__(16) int stages[2][512];
  int sum = 0;
#pragma unroll 1
  for (int step = -1; step < 4; step++) {
    if (step < 3) CP_ASYNC(&stages[(step + 1) % 2][4 * THREAD], data + 512 * (step + 1) + 4 * THREAD);  // [copy]
    if (fault != 4 && (step < 3 || fault != 1)) PTX("cp.async.commit_group;");
    if (step < 0) continue;
    if (fault == 2) PTX("cp.async.wait_group 2;");  // [wait 2]
    if (fault != 2 && fault != 3) PTX("cp.async.wait_group 1;");  // [wait 1]
    if (fault != 5) __syncthreads();  // [publish]
    sum += stages[step % 2][511 - THREAD];
    __syncthreads();
  }
  RESULT = sum;
}

KERNEL(own_copy) {
  __shared__ __align__(16) int tile[512];
  CP_ASYNC(&tile[4 * THREAD], data + 4 * THREAD);  // [own copy]
  if (!fault) PTX("cp.async.wait_all;");
  RESULT = tile[4 * THREAD];
}

KERNEL(copy_then_arrive) {
  __shared__ __align__(16) int tile[512];
  __shared__ uint64_t full;
  if (THREAD == 0) INIT(&full, 128);  // [init]
  if (fault != 2) __syncthreads();
  CP_ASYNC(&tile[4 * THREAD], data + 4 * THREAD);
  if (fault == 1) ARRIVE(&full);  // [plain arrive]
  else PTX_WITH("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(SHARED(&full)));
  WAIT(&full, 0);
  RESULT = tile[511 - THREAD];
}

KERNEL(next_phase) {
  __shared__ int tile[32];
  __shared__ uint64_t full;
  if (THREAD == 0) INIT(&full, 32);
  __syncthreads();
  if (THREAD < 32) {
    if (fault == 1) ARRIVE(&full);
    tile[THREAD] = data[THREAD];
    if (fault != 1) ARRIVE(&full);
    if (fault == 1 && THREAD == 0) ARRIVE(&full);
    if (fault == 2) ARRIVE(&full);
  } else {
    WAIT(&full, fault == 2);  // [phase wait]
    RESULT = tile[THREAD % 32];
  }
}

extern "C" __global__ void __cluster_dims__(2) neighbours(int* data, int fault) {
  __shared__ int tile[128];
  CLUSTER_SYNC();
  if (fault == 2) PTX("barrier.cluster.arrive;");
  tile[THREAD] = data[THREAD];  // [own tile]
  if (fault == 0) CLUSTER_SYNC();
  if (fault == 1) __syncthreads();
  if (fault == 2) PTX("barrier.cluster.wait;");
  RESULT = static_cast<int*>(__cluster_map_shared_rank(tile, ~blockIdx.x & 1))[THREAD];
  CLUSTER_SYNC();
}
