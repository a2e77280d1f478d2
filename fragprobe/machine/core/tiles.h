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
#endif
  MULTIPLY_BLOCKS(Eight, 4, 2)
  MULTIPLY_BLOCKS(Eight, 8, 1)
}

static inline void add_in_fours(uint32_t *d, const uint32_t *c, const uint8_t *sums, const uint32_t *offsets) {
  UNROLLED for (int four = 0; four < 8; four++) {
    Four sum = ((const Four *)c)[four] + *(const Four *)(sums + offsets[four]);
    FourMasks is_nan = sum != sum;
    ((FourMasks *)d)[four] = ((FourMasks)sum & ~is_nan) | (is_nan & 0x7fffffff);
  }
}

#ifdef __F16C__
#define has_f16_vectors() 1
#define widen_eight_f16(numbers, codes) \
  _mm256_storeu_ps(numbers, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(codes))))
#else
#define has_f16_vectors() 0
#define widen_eight_f16(numbers, codes)
#endif
