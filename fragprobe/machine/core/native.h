// What the core needs from C beyond its library. native.py declares each of these.
#include <fenv.h>
#include <math.h>
#include <sched.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define forbid(memory, size) ASAN_POISON_MEMORY_REGION(memory, size)
#else
#define forbid(memory, size)
#endif

#ifdef __clang__
#define INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

#include "tiles.h"

#define first_lane(lanes) __builtin_ctz(lanes)
#define lowest_bit(bits) __builtin_ctzll(bits)
#define leading_zeros(bits) __builtin_clzll(bits)
#define count_bits(bits) __builtin_popcountll(bits)
#define is_rare(condition) __builtin_expect(!!(condition), 0)
#define prefetch(place) __builtin_prefetch(place)
#define fetch_and_add(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)
#define set_escape(buffer) _setjmp(*(jmp_buf *)(buffer))
#define escape_to(buffer) _longjmp(*(jmp_buf *)(buffer), 1)
#define read_whole(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define write_whole(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
#define acquire_lock(record) while (__atomic_exchange_n(&(record)->lock, 1, __ATOMIC_ACQUIRE)) sched_yield()
#define release_lock(record) __atomic_store_n(&(record)->lock, 0, __ATOMIC_RELEASE)
#define lock_line acquire_lock
#define unlock_line release_lock
#define set_read_parts(line, bits) write_whole(&(line)->read_parts, bits)
#define renew_line(line, new) (set_read_parts(line, 0), __atomic_store_n(&(line)->epoch, new, __ATOMIC_RELEASE))
#define is_read_enough(line, now, bits) \
  (__atomic_load_n(&(line)->epoch, __ATOMIC_ACQUIRE) == (uint32_t)(now) && !((bits) & ~read_whole(&(line)->read_parts)))
#define is_all_defined(region) __atomic_load_n(&(region)->is_defined, __ATOMIC_ACQUIRE)
#define clear_all_defined(region) __atomic_store_n(&(region)->is_defined, 0, __ATOMIC_RELEASE)

#define set_rounding(towards_zero, down, up) \
  fesetround((towards_zero) ? FE_TOWARDZERO : (down) ? FE_DOWNWARD : (up) ? FE_UPWARD : FE_TONEAREST)
_Static_assert(sizeof(fenv_t) <= 64, "reset_float_state needs more room");
#define reset_float_state(saved) (fegetenv((fenv_t *)(saved)), fesetenv(FE_DFL_ENV))
#define restore_float_state(saved) fesetenv((fenv_t *)(saved))

static inline float float_of(uint32_t bits) { float value; memcpy(&value, &bits, 4); return value; }
static inline uint32_t bits_of(float value) { uint32_t bits; memcpy(&bits, &value, 4); return bits; }
static inline double double_of(uint64_t bits) { double value; memcpy(&value, &bits, 8); return value; }
static inline uint64_t bits_of_double(double value) { uint64_t bits; memcpy(&bits, &value, 8); return bits; }

static inline uint32_t true_lanes(const uint32_t *predicate) {
  uint32_t lanes = 0;
#ifdef __AVX512F__
  for (int lane = 0; lane < 32; lane += 16)
    lanes |= (uint32_t)_mm512_movepi32_mask(_mm512_loadu_si512(predicate + lane)) << lane;
#elif defined(__AVX2__)
  for (int lane = 0; lane < 32; lane += 8)
    lanes |= (uint32_t)_mm256_movemask_ps(_mm256_loadu_ps((const float *)predicate + lane)) << lane;
#else
  for (int lane = 0; lane < 32; lane++) lanes |= (uint32_t)((int32_t)predicate[lane] >> 31) & (1u << lane);
#endif
  return lanes;
}

static const uint32_t LANE_BITS[32] = {
#define FOUR(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
    FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)};
#define lane_flag(lanes, lane) (-(uint32_t)(((lanes) & LANE_BITS[lane]) != 0))

static inline void permute(uint32_t *values, const uint32_t *table, const uint32_t *places) {
#ifdef __AVX512F__
  const __m512i low = _mm512_loadu_si512(table), high = _mm512_loadu_si512(table + 16);
  for (int lane = 0; lane < 32; lane += 16)
    _mm512_storeu_si512(values + lane, _mm512_permutex2var_epi32(low, _mm512_loadu_si512(places + lane), high));
#else
  for (int lane = 0; lane < 32; lane++) values[lane] = table[places[lane] & 31];
#endif
}

static inline int are_all_ones(const uint8_t *bits, int64_t size) {
#ifdef __AVX512F__
  const __m512i ones = _mm512_set1_epi32(-1);
  for (; size > 64; bits += 64, size -= 64)
    if (_mm512_cmpneq_epi32_mask(_mm512_loadu_si512(bits), ones)) return 0;
  return !_mm512_cmpneq_epi32_mask(_mm512_mask_loadu_epi8(ones, _bzhi_u64(-1, size), bits), ones);
#else
  uint64_t common = -1, eight;
  for (; size >= 8; bits += 8, size -= 8) memcpy(&eight, bits, 8), common &= eight;
  while (size--) common &= bits[size] | ~0xFFull;
  return !~common;
#endif
}

static inline uint32_t lanes_differing(const uint32_t *values, const uint32_t *parts, uint32_t number) {
#ifdef __AVX512F__
  const __m512i each = _mm512_set1_epi32(number);
#define HALF(lane) _mm512_cmpneq_epi32_mask( \
    _mm512_loadu_si512(values + lane), parts ? _mm512_add_epi32(each, _mm512_loadu_si512(parts + lane)) : each)
  return _mm512_kunpackw(HALF(16), HALF(0));
#undef HALF
#else
  uint32_t flags[32];
  for (int lane = 0; lane < 32; lane++) flags[lane] = -(values[lane] != (parts ? parts[lane] : 0) + number);
  return true_lanes(flags);
#endif
}

static inline void gather_near(uint32_t *values, const uint32_t *words, const uint32_t *offsets) {
#ifdef __AVX512F__
  for (int lane = 0; lane < 32; lane += 16) {
    const __m512i places = _mm512_srli_epi32(_mm512_loadu_si512(offsets + lane), 2);
#define FROM(first) \
    _mm512_permutex2var_epi32(_mm512_loadu_si512(words + first), places, _mm512_loadu_si512(words + first + 16))
    const __mmask16 is_far = _mm512_test_epi32_mask(places, _mm512_set1_epi32(32));
    _mm512_storeu_si512(values + lane, _mm512_mask_blend_epi32(is_far, FROM(0), FROM(32)));
#undef FROM
  }
#else
  for (int lane = 0; lane < 32; lane++) values[lane] = words[offsets[lane] / 4];
#endif
}

static inline void transpose_fours(uint32_t *fours, const uint8_t *data, const uint32_t *offsets) {
#ifdef __AVX512F__
  for (int first = 0; first < 32; first += 16) {
    __m512 rows[4];
    for (int row = 0; row < 4; row++) {
#define OF(lane) _mm_loadu_ps((const float *)(data + offsets[first + row + lane]))
      rows[row] = _mm512_insertf32x4(_mm512_castps128_ps512(OF(0)), OF(4), 1);
      rows[row] = _mm512_insertf32x4(_mm512_insertf32x4(rows[row], OF(8), 2), OF(12), 3);
#undef OF
    }
    const __m512 low[] = {_mm512_unpacklo_ps(rows[0], rows[1]), _mm512_unpacklo_ps(rows[2], rows[3])};
    const __m512 high[] = {_mm512_unpackhi_ps(rows[0], rows[1]), _mm512_unpackhi_ps(rows[2], rows[3])};
    _mm512_storeu_ps(fours + first, _mm512_shuffle_ps(low[0], low[1], 0x44));
    _mm512_storeu_ps(fours + first + 32, _mm512_shuffle_ps(low[0], low[1], 0xEE));
    _mm512_storeu_ps(fours + first + 64, _mm512_shuffle_ps(high[0], high[1], 0x44));
    _mm512_storeu_ps(fours + first + 96, _mm512_shuffle_ps(high[0], high[1], 0xEE));
  }
#else
  for (int lane = 0; lane < 32; lane++)
    for (int word = 0; word < 4; word++) memcpy(fours + 32 * word + lane, data + offsets[lane] + 4 * word, 4);
#endif
}

static inline void fill_chosen(int64_t *items, uint64_t chosen, int64_t value) {
#ifdef __AVX512F__
  for (; chosen; chosen >>= 8, items += 8) _mm512_mask_storeu_epi64(items, chosen, _mm512_set1_epi64(value));
#else
  for (; chosen; chosen &= chosen - 1) items[lowest_bit(chosen)] = value;
#endif
}
