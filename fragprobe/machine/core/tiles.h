// The innermost loops of a multiply. tiles.py declares them.
// Each sum takes its products in the order of k, with one rounding for each, whatever the vectors' width.

typedef float Four __attribute__((vector_size(16), aligned(4)));
typedef float Eight __attribute__((vector_size(32), aligned(4)));
typedef int32_t FourMasks __attribute__((vector_size(16), aligned(4)));

#ifdef __FMA__
#define FUSED_Eight(sum, a, b) sum = _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum)
#elif defined(__FP_FAST_FMAF)
#define FUSED_Eight(sum, a, b) for (int i = 0; i < 8; i++) sum[i] = fmaf(a, b[i], sum[i])
#else  // No product has more than 24 bits, so rounding a sum to a double first changes nothing.
#define FUSED_Eight(sum, a, b) for (int i = 0; i < 8; i++) sum[i] = (double)(a) * b[i] + sum[i]
#endif
#ifdef __AVX512F__
typedef float Sixteen __attribute__((vector_size(64), aligned(4)));
#define FUSED_Sixteen(sum, a, b) sum = _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum)
#endif

// Takes as many columns as fill whole blocks of ROWS by VECTORS, whose sums stay in registers.
#define UNROLLED _Pragma("GCC unroll 8")
#define MULTIPLY_BLOCKS(Vector, ROWS, VECTORS)                                                     \
  for (; column + VECTORS * sizeof(Vector) / 4 <= n; column += VECTORS * sizeof(Vector) / 4)       \
    for (int64_t row = 0; row < m; row += ROWS) {                                                  \
      Vector sums[ROWS][VECTORS];                                                                  \
      UNROLLED for (int r = 0; r < ROWS; r++)                                                      \
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = (Vector){0};                       \
      for (int64_t step = 0; step < k; step++) {                                                   \
        const Vector *factors = (const Vector *)(b + step * n + column);                           \
        UNROLLED for (int r = 0; r < ROWS; r++)                                                    \
          UNROLLED for (int v = 0; v < VECTORS; v++)                                               \
            FUSED_##Vector(sums[r][v], a[(row + r) * pitch + step], factors[v]);                   \
      }                                                                                            \
      UNROLLED for (int r = 0; r < ROWS; r++)                                                      \
        UNROLLED for (int v = 0; v < VECTORS; v++)                                                 \
          ((Vector *)(d + (row + r) * n + column))[v] = sums[r][v];                                \
    }

static void multiply_tiles(float *restrict d, const float *restrict a, const float *restrict b, int64_t m,
                           int64_t n, int64_t k, int64_t pitch) {
  int64_t column = 0;
#ifdef __AVX512F__
  MULTIPLY_BLOCKS(Sixteen, 8, 2)
  MULTIPLY_BLOCKS(Sixteen, 8, 1)
#endif
  MULTIPLY_BLOCKS(Eight, 4, 2)
  MULTIPLY_BLOCKS(Eight, 8, 1)
}

static inline void add_in_fours(uint32_t *d, const uint32_t *c, const uint8_t *sums, const uint32_t *offsets,
                                uint32_t lanes) {
#define SUMS(four) (*(const Four *)(sums + offsets[four]))
#ifdef __AVX512F__
  UNROLLED for (int four = 0; four < 8; four += 4, lanes >>= 16) {
    if (!(uint16_t)lanes) continue;
    __m512 sum = _mm512_insertf32x4(_mm512_castps128_ps512(SUMS(four)), SUMS(four + 1), 1);
    sum = _mm512_insertf32x4(_mm512_insertf32x4(sum, SUMS(four + 2), 2), SUMS(four + 3), 3);
    sum += _mm512_loadu_ps(c + 4 * four);
    const __m512i bits = _mm512_mask_set1_epi32((__m512i)sum, _mm512_cmpunord_ps_mask(sum, sum), INT32_MAX);
    if ((uint16_t)lanes == UINT16_MAX) _mm512_storeu_si512(d + 4 * four, bits);
    else _mm512_mask_storeu_epi32(d + 4 * four, lanes, bits);
  }
#else
  UNROLLED for (int four = 0; four < 8; four++, lanes >>= 4) {
    if (!(lanes & 15)) continue;
    const Four sum = ((const Four *)c)[four] + SUMS(four);
    const FourMasks is_nan = sum != sum, bits = ((FourMasks)sum & ~is_nan) | (is_nan & INT32_MAX);
    if ((lanes & 15) == 15) ((FourMasks *)d)[four] = bits;
    else for (int lane = 0; lane < 4; lane++) if (lanes >> lane & 1) d[4 * four + lane] = bits[lane];
  }
#endif
#undef SUMS
}

static inline int are_pieces_defined(const uint8_t *defined, const uint32_t *offsets, int64_t count) {
  FourMasks common = ~(FourMasks){0};
  UNROLLED for (int64_t piece = 0; piece < count; piece++) common &= *(const FourMasks *)(defined + offsets[piece]);
  return (common[0] & common[1] & common[2] & common[3]) == -1;
}

static inline void shuffle_piece(uint8_t *target, const uint8_t *source, const uint8_t *order) {
#ifdef __AVX2__
  _mm_storeu_si128((void *)target, _mm_shuffle_epi8(_mm_loadu_si128((void *)source), _mm_loadu_si128((void *)order)));
#else
  for (int byte = 0; byte < 16; byte++) target[byte] = source[order[byte]];
#endif
}

#ifdef __AVX512BW__
#define has_permutes() 1
static inline void permute_halves(uint8_t *target, const uint8_t *source, const uint16_t *halves, int64_t size) {
  __m512i all[8];
  UNROLLED for (int part = 0; part < 8; part++) all[part] = _mm512_loadu_si512(source + 64 * part);
  for (int64_t done = 0; done < size; done += 64) {
    const __m512i places = _mm512_loadu_si512(halves + done / 2);
#define FROM(part) _mm512_permutex2var_epi16(all[part], places, all[part + 1])
#define CHOOSE(bit, low, high) _mm512_mask_blend_epi16(_mm512_test_epi16_mask(places, _mm512_set1_epi16(bit)), low, high)
    _mm512_storeu_si512(target + done, CHOOSE(128, CHOOSE(64, FROM(0), FROM(2)), CHOOSE(64, FROM(4), FROM(6))));
#undef CHOOSE
#undef FROM
  }
}
#else
#define has_permutes() 0
#define permute_halves(target, source, halves, size)
#endif

#ifdef __F16C__
#define has_f16_vectors() 1
#define widen_eight_f16(numbers, codes) \
  _mm256_storeu_ps(numbers, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(codes))))
#else
#define has_f16_vectors() 0
#define widen_eight_f16(numbers, codes)
#endif
