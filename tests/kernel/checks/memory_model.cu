// Each kernel is right with fault 0. The first 4,096 words of the data may be used freely.

__device__ int tickets, turn, lock_word, parts[64];
__device__ int* far_pointers[1];

KERNEL(last_block) {
  __shared__ bool is_last;
  if (THREAD == 64) parts[blockIdx.x] = data[blockIdx.x];  // [part]
  if (fault != 4) __syncthreads();
  if (THREAD == 0) {
    if (fault == 2) __threadfence_block();  // [narrow fence]
    else if (fault != 1) __threadfence();
    is_last = atomicAdd(&tickets, 1) == gridDim.x - 1;  // [ticket]
    if (is_last) tickets = 0;
    if (fault != 3) __threadfence();
    if (is_last) RESULT = parts[0] + parts[1];
  }
}

KERNEL(every_thread_counts) {
  data[blockIdx.x * 128 + THREAD] = THREAD;
  if (fault != 1) __threadfence();
  if (atomicInc(reinterpret_cast<unsigned*>(&tickets), gridDim.x * 128 - 1) != gridDim.x * 128 - 1) return;
  __threadfence();
  int sum = 0;
  for (int i = 0; i < gridDim.x * 128; i++) sum += data[i];
  RESULT = sum;
}

KERNEL(in_turn) {
  if (THREAD == 0)
    for (int seen = -1; seen != blockIdx.x;) {
      if (fault == 1) asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(&turn) : "memory");
      else asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(&turn) : "memory");
    }
  __syncthreads();
  data[THREAD] += THREAD + 1;
  __syncthreads();
  if (THREAD != 0) return;
  if (blockIdx.x == gridDim.x - 1) turn = 0;  // it has seen every write of the flag
  else PTX_WITH("red.release.gpu.add.u32 [%0], 1;", "l"(&turn));
}

KERNEL(block_lock) {
  if (THREAD == 0) {
    while (atomicCAS(&lock_word, 0, 1)) {}
    if (fault != 1) __threadfence();
  }
  __syncthreads();
  data[THREAD] += THREAD + 1;
  __syncthreads();
  if (THREAD == 0) __threadfence(), atomicExch(&lock_word, 0);
}

KERNEL(lock_for_each_lane) {
  for (bool is_done = THREAD % 16; !is_done;)
    if (atomicCAS(&lock_word, 0, 1) == 0) {
      __threadfence();
      data[0] += 1;
      if (fault != 1) __threadfence();
      atomicExch(&lock_word, 0);
      is_done = true;
    }
}

KERNEL(scopes) {
  if (fault == 1) atomicAdd_block(data, 1);  // [narrow atomic]
  else if (fault == 0) atomicAdd(data, 1), atomicAdd_block(data + 1 + blockIdx.x, 1);
  else if (THREAD == 0) data[1] += 1;
}

KERNEL(through_a_table) {
  if (THREAD == 0) far_pointers[0] = data;  // all write the same
  __syncthreads();
  int* volatile* table = far_pointers;
  int next = data[(blockIdx.x + 1) % gridDim.x];
  if (THREAD == 0) table[0][fault ? blockIdx.x : 64 + blockIdx.x] = -1;
  RESULT = next;
}

KERNEL(single_bytes) {
  char* bytes = reinterpret_cast<char*>(data);
  bytes[THREAD * 4 + (fault ? blockIdx.x % 3 : blockIdx.x)] = blockIdx.x + 1;
}

KERNEL(found_flag) {
  if (fault && THREAD == 0) data[0] = 0;
  __syncthreads();
  data[0] = 1;
  RESULT = *const_cast<volatile int*>(data);
}

KERNEL(maximum_by_swaps) {
  int own = data[1 + blockIdx.x * 128 + THREAD];
  if (fault) {
    if (parts[0] < own) atomicMax(parts, own);
    return;
  }
  for (int old = data[0], guess = ~old; guess != old && old < own;) guess = old, old = atomicCAS(data, guess, own);
}

KERNEL(lanes_in_halves) {
  __shared__ int tile[128];
  tile[THREAD] = data[THREAD];  // [own]
  if (THREAD % 32 >= 16) return;
  __syncwarp(0xFFFF);
  RESULT = tile[THREAD ^ (fault ? 16 : 15)];
}

KERNEL(lanes_in_global) {
  int* own = data + blockIdx.x * 128;
  if (THREAD % 32 == 0) own[THREAD] = 0;  // [clear]
  if (!fault) __syncwarp();
  atomicAdd(own + THREAD / 32 * 32, 1);
}

KERNEL(long_transposition) {
  __shared__ int tile[4][32 * 32 + 1];
  int *own = tile[THREAD / 32], lane = THREAD % 32;
  if (lane == 3) own[1024] = data[0];  // [first of many]
  if (!fault) __syncwarp();
#pragma unroll 1
  for (int step = 0; step < 320; step++) own[step % 32 * 32 + lane] = data[step];
  RESULT = own[1024] + own[lane];
}

KERNEL(histogram_in_a_warp) {
  __shared__ int bins[4][8];
  if (THREAD % 32 < 8) bins[THREAD / 32][THREAD % 32] = 0;
  __syncthreads();
  int* bin = &bins[THREAD / 32][data[THREAD] % 8];
  if (fault) *bin += 1;
  else atomicAdd(bin, 1);
  __syncthreads();
  RESULT = bins[0][0];
}

KERNEL(one_lane_waits) {
  __shared__ int tile[32];
  __shared__ volatile int is_ready;
  if (THREAD == 0) is_ready = 0;
  __syncthreads();
  if (THREAD < 32) {
    if (THREAD == 5) tile[0] = data[THREAD];
    if (fault != 2) __syncwarp();
    if (THREAD == 0) is_ready = 1;
  } else {
    if (THREAD % 32 == 0) while (!is_ready) {}
    if (fault != 1) __syncwarp();
    RESULT = tile[0];
  }
}

KERNEL(groups_of_a_lane) {
  __shared__ int tile[4];
  if (THREAD % 32 == 1) PTX_WITH("cp.async.ca.shared.global [%0], [%1], 4;", "r"(SHARED(tile + THREAD / 32)), "l"(data));
  if (THREAD % 32 == 1 + fault) PTX("cp.async.wait_all;");  // [own wait]
  __syncthreads();
  RESULT = tile[0];
}

KERNEL(global_then_bulk) {
  __shared__ __align__(128) int tile[128];
  __shared__ uint64_t full;
  int* own = data + blockIdx.x * 128;
  own[THREAD] = THREAD;
  if (fault) PTX("fence.proxy.async.shared::cta;");
  else PTX("fence.proxy.async.global;");
  if (THREAD == 0) INIT(&full, 1);
  __syncthreads();
  if (THREAD == 0) {
    EXPECT(&full, 512);
    TMA_LOAD(tile, own, 512, &full);
  }
  WAIT(&full, 0);
  RESULT = tile[THREAD];
}

KERNEL(copy_orders_only_itself) {
  __shared__ int tile[1], plain;
  __shared__ uint64_t full;
  if (THREAD == 0) INIT(&full, fault ? 1 : 2);
  plain = 0;
  __syncthreads();
  if (THREAD == 0) {
    plain = 7;
    PTX_WITH("cp.async.ca.shared.global [%0], [%1], 4;", "r"(SHARED(tile)), "l"(data));
    PTX_WITH("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(SHARED(&full)));
    if (!fault) ARRIVE(&full);
  }
  if (THREAD < 32) return;
  WAIT(&full, 0);
  RESULT = plain + tile[0];
}

extern "C" __global__ void __cluster_dims__(2) relaxed_arrival(int* data, int fault) {
  __shared__ uint64_t full;
  __shared__ int plain;
  if (THREAD == 0) {
    INIT(&full, 128);
    if (fault != 1) PTX("fence.mbarrier_init.release.cluster;");
    plain = data[0];
  }
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  if (fault == 2) RESULT = plain;
  ARRIVE(&full);
}

KERNEL(arms_of_a_branch) {
  __shared__ int tile[128];
  tile[THREAD] = 0;
  __syncthreads();
  if (THREAD % 32 < 16) {
    tile[THREAD] = data[THREAD];
    return;
  }
  RESULT = tile[THREAD - 16 * fault];
}

__device__ void sync_grid(int& goal) {
  __syncthreads();
  goal += gridDim.x;
  if (THREAD == 0) {
    __threadfence();
    atomicAdd(&tickets, 1);
    while (*const_cast<volatile int*>(&tickets) - goal < 0) {}
    __threadfence();
  }
  __syncthreads();
}

KERNEL(two_grid_barriers) {
  int goal = 0, sum = 0;
  for (int step = 0; step < 2; step++) {
    if (blockIdx.x == gridDim.x - 1) data[THREAD] = step;
    sync_grid(goal);
    sum += data[THREAD];
    if (!fault) sync_grid(goal);
  }
  RESULT = sum;
}

__device__ __noinline__ int swap(int* place, int guess, int value) { return atomicCAS(place, guess, value); }

KERNEL(swap_in_a_call) {
  for (int old = data[0], guess = ~old; guess != old;) guess = old, old = swap(data, guess, guess + 1);
}

KERNEL(plain_unlock) {
  if (THREAD != 0) return;
  while (atomicCAS(&lock_word, 0, 1)) {}
  __threadfence();
  if (fault) lock_word = 0;
  else atomicExch(&lock_word, 0);
}

KERNEL(read_only_cache) {
  int* own = &RESULT;
  *own += 1;
  __syncthreads();
  int* other = own + (THREAD ^ 32) - THREAD;
  data[blockIdx.x * 128 + THREAD] = fault ? __ldg(other) : *other;
}

extern "C" __global__ void __cluster_dims__(2) remote_lanes(int* data, int fault) {
  __shared__ int bins[4];
  if (THREAD < 4) bins[THREAD] = 0;
  CLUSTER_SYNC();
  int* remote = static_cast<int*>(__cluster_map_shared_rank(bins, blockIdx.x % 2 ^ 1));
  if (THREAD < (fault ? 32 : 4)) remote[THREAD % 4] += 1;
  CLUSTER_SYNC();
  RESULT = bins[0];
}

KERNEL(byte_flags) {
  volatile char* ready = reinterpret_cast<char*>(&turn);
  if (THREAD != 0) return;
  if (blockIdx.x < 2) {
    data[blockIdx.x] = -1;
    __threadfence();
    ready[blockIdx.x] = 1;
    return;
  }
  while (!ready[fault]) {}
  __threadfence();
  RESULT = data[0];
}

KERNEL(syncs_in_pairs) {
  __shared__ int tile[4];
  if (THREAD >= 4) return;
  tile[THREAD] = data[THREAD];
  __syncwarp(3 << (THREAD & 2));
  if (THREAD % 2 == 0) __syncwarp(5);
  if (!fault) __syncwarp(3 << (THREAD & 2));
  RESULT = tile[THREAD ^ 2];
}

KERNEL(each_lane_fences) {
  __shared__ __align__(128) int tile[128];
  __shared__ uint64_t full;
  int* own = data + blockIdx.x * 128;
  own[THREAD] = THREAD;
  if (THREAD == 0) INIT(&full, 4);
  __syncthreads();
  if (THREAD == 0) PTX("fence.proxy.async.shared::cta;");  // so that the lanes differ in what they know
  if (THREAD < 4) {
    if (!fault) PTX("fence.proxy.async;");
    EXPECT(&full, 128);
    TMA_LOAD(tile + 32 * THREAD, own + 32 * THREAD, 128, &full);
  }
  WAIT(&full, 0);
  RESULT = tile[THREAD];
}

KERNEL(crowd_of_equal_writes) {
  if (blockIdx.x < gridDim.x - fault) turn = 1;
  __syncthreads();
  if (blockIdx.x == gridDim.x - 1) RESULT = turn;
}

// These get a warning with fault 1.

KERNEL(converged) {
  __shared__ volatile int tile[128];
  tile[THREAD] = data[THREAD];
  if (!fault) __syncwarp();
  RESULT = tile[THREAD ^ 1];
}

KERNEL(converged_copies) {
  __shared__ int tile[128];
  PTX_WITH("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;", "r"(SHARED(tile + THREAD)), "l"(data + THREAD));
  if (!fault) __syncwarp();
  RESULT = tile[THREAD ^ 1];
}

KERNEL(first_read_through_the_cache) {
  int* own = &RESULT;
  *own = THREAD;
  __syncthreads();
  int* other = own + (THREAD ^ 32) - THREAD;
  data[blockIdx.x * 128 + THREAD] = fault ? __ldg(other) : *other;
}

KERNEL(same_store_in_each_warp) {
  data[0] = fault * (THREAD % 2);
}

KERNEL(compaction_in_place) {
  __shared__ int tile[128];
  tile[THREAD] = data[128 + blockIdx.x * 128 + THREAD];
  __syncthreads();
  volatile int* flag = &turn;
  if (THREAD == 0) {
    while (*flag != blockIdx.x) {}
    if (!fault) __threadfence();
    *flag = (blockIdx.x + 1) % gridDim.x;
  }
  __syncthreads();
  data[blockIdx.x * 128 + THREAD] = tile[THREAD ^ 32];
}

KERNEL(partial_sums) {
  if (blockIdx.x > 1) return;
  if (blockIdx.x == 0) data[THREAD] = THREAD;
  __syncthreads();
  if (THREAD == 0 && blockIdx.x == 0) __threadfence(), atomicAdd(&turn, 1);
  if (THREAD == 0 && blockIdx.x == 1) {
    while (atomicCAS(&turn, 1, 0) != 1) {}
    if (!fault) __threadfence();
  }
  __syncthreads();
  if (blockIdx.x == 1) RESULT = data[THREAD];
}

KERNEL(read_then_refilled) {
  __shared__ __align__(128) int tile[128];
  __shared__ uint64_t full;
  tile[THREAD] = 0;
  if (THREAD == 0) INIT(&full, 1);
  if (!fault) PTX("fence.proxy.async;");
  __syncthreads();
  if (THREAD == 0) {
    EXPECT(&full, 512);
    TMA_LOAD(tile, data, 512, &full);
  }
  WAIT(&full, 0);
  RESULT = tile[THREAD];
}

KERNEL(prefetch) {
  __shared__ __align__(128) int dummy[128];
  __shared__ uint64_t full;
  if (THREAD != 0) return;
  INIT(&full, 1);
  EXPECT(&full, fault ? 1024 : 512);
  for (int step = 0; step <= bool(fault); step++)
    TMA_LOAD(dummy, data + 128 * step, 512, &full);
  WAIT(&full, 0);
  if (fault == 2) RESULT = dummy[0];
}
