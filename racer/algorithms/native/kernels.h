/* Vector building blocks, for AVX2 and AVX-512. A batch is worked through in chunks that stay in the cache. A chunk's
 * values lie as features x samples, so that narrow layers cost no more than their share and layer norm needs no shuffles. */
#pragma once
#include <immintrin.h>

#ifdef __AVX512F__
#define LANES 16
#define PANEL 4 /* vectors of a product's row that are held in registers */
#define WIDE(operation) _mm512_##operation##_ps
#else
#define LANES 8
#define PANEL 2
#define WIDE(operation) _mm256_##operation##_ps
#endif
#define TILE_ROWS 6
#define CHUNK 64           /* samples */
#define SKEW 16            /* floats added to a row; rows a power of two apart would collide in the cache */
#define ROW (CHUNK + SKEW) /* floats from one feature to the next */
#define NORM_EPSILON 1e-5f
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")
#define AT(pointer) (*(Vector *)(pointer))

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef struct { const float *at; long row, column; } Strided;

INLINE Vector all(float value) { return WIDE(set1)(value); }
INLINE int padded(int width) { return (width + LANES - 1) / LANES * LANES; }

INLINE void product_tile(int rows, int vectors, int depth, Strided a, const float *b, long b_row, float *c, long c_row,
                         const float *bias, int accumulate)
{
#define EACH_SUM UNROLLED for (int row = 0; row < rows; row++) UNROLLED for (int v = 0; v < vectors; v++)
    Vector sums[TILE_ROWS][PANEL];
    EACH_SUM sums[row][v] = accumulate ? AT(c + row * c_row + v * LANES) : all(bias ? bias[row] : 0);
    _Pragma("GCC unroll 2") for (int step = 0; step < depth; step++, a.at += a.column, b += b_row)
        EACH_SUM sums[row][v] += all(a.at[row * a.row]) * AT(b + v * LANES);
    EACH_SUM AT(c + row * c_row + v * LANES) = sums[row][v];
}

/* c = a b + bias, or c += a b. `columns` is a multiple of LANES. */
INLINE void product(int rows, int columns, int depth, Strided a, const float *b, long b_row, float *c, long c_row,
                    const float *bias, int accumulate)
{
#define TILES(height, vectors)                                                                                     \
    for (; row + height <= rows; row += height)                                                                    \
        product_tile(height, vectors, depth, (Strided){a.at + row * a.row, a.row, a.column}, b + column, b_row,    \
                     c + row * c_row + column, c_row, bias ? bias + row : 0, accumulate)
#define PANELS(vectors)                                                                                            \
    for (int row = 0; column + (vectors) * LANES <= columns; column += (vectors) * LANES, row = 0) {               \
        TILES(TILE_ROWS, vectors);                                                                                 \
        TILES(2, vectors);                                                                                         \
        TILES(1, vectors);                                                                                         \
    }
    int column = 0;
    PANELS(PANEL)
    PANELS(PANEL - 1)
    PANELS(1)
}

/* Rows are rounded up to a multiple of 8, and columns to one of 4. */
static void transpose(int rows, int columns, const float *from, long from_row, float *to, long to_row)
{
    for (int row = 0; row < rows; row += 8)
        for (int column = 0; column < columns; column += 4) {
            __m256 pair[4];
            UNROLLED for (int line = 0; line < 4; line++) {
                const float *upper = from + (row + line) * from_row + column;
                pair[line] = _mm256_loadu2_m128(upper + 4 * from_row, upper);
            }
            __m256 low = _mm256_unpacklo_ps(pair[0], pair[1]), next_low = _mm256_unpacklo_ps(pair[2], pair[3]);
            __m256 high = _mm256_unpackhi_ps(pair[0], pair[1]), next_high = _mm256_unpackhi_ps(pair[2], pair[3]);
            float *corner = to + column * to_row + row;
            _mm256_storeu_ps(corner, _mm256_shuffle_ps(low, next_low, 0x44));
            _mm256_storeu_ps(corner + to_row, _mm256_shuffle_ps(low, next_low, 0xee));
            _mm256_storeu_ps(corner + 2 * to_row, _mm256_shuffle_ps(high, next_high, 0x44));
            _mm256_storeu_ps(corner + 3 * to_row, _mm256_shuffle_ps(high, next_high, 0xee));
        }
}

#define GROUP 4 /* vectors of samples that are worked on together, to hide the latency of the sums */
#define EACH_VECTOR UNROLLED for (int v = 0; v < GROUP; v++)

/* Normalises `values` in place, keeps 1 / their spread in `scale`, and writes their ReLU. */
static void layer_norm_relu(int width, float *values, float *scale, float *active)
{
    for (int first = 0; first < CHUNK; first += GROUP * LANES) {
        Vector mean[GROUP] = {0}, factor[GROUP] = {0};
        /* One pass gives both moments. Taking them about a sample's first value keeps their precision. */
        Vector origin[GROUP];
        EACH_VECTOR origin[v] = AT(values + first + v * LANES);
        for (int at = first; at < width * ROW; at += ROW) EACH_VECTOR {
            Vector shifted = AT(values + at + v * LANES) - origin[v];
            mean[v] += shifted;
            factor[v] += shifted * shifted;
        }
        EACH_VECTOR {
            Vector shift = mean[v] / (float)width, variance = factor[v] / (float)width - shift * shift;
            mean[v] = origin[v] + shift;
            AT(scale + first + v * LANES) = factor[v] = 1 / WIDE(sqrt)(variance + NORM_EPSILON);
        }
        for (int at = first; at < width * ROW; at += ROW) EACH_VECTOR {
            Vector normalised = (AT(values + at + v * LANES) - mean[v]) * factor[v];
            AT(values + at + v * LANES) = normalised;
            AT(active + at + v * LANES) = WIDE(max)(all(0), normalised);
        }
    }
}

static void relu(int width, const float *values, float *active)
{
    for (int at = 0; at < width * ROW; at += ROW)
        UNROLLED for (int sample = 0; sample < CHUNK; sample += LANES)
            AT(active + at + sample) = WIDE(max)(all(0), AT(values + at + sample));
}

INLINE Vector where_positive(Vector values, Vector gradient)
{
    return (Vector)((Mask)gradient & (values > 0));
}

/* The next two turn the gradient at a layer's ReLU into that at its linear output, in place. */
static void layer_norm_relu_backward(int width, const float *normalised, const float *scale, float *gradient)
{
    for (int first = 0; first < CHUNK; first += GROUP * LANES) {
        Vector mean[GROUP] = {0}, along[GROUP] = {0};
        for (int at = first; at < width * ROW; at += ROW) EACH_VECTOR {
            Vector value = AT(normalised + at + v * LANES), passed = where_positive(value, AT(gradient + at + v * LANES));
            AT(gradient + at + v * LANES) = passed;
            mean[v] += passed;
            along[v] += passed * value;
        }
        EACH_VECTOR mean[v] /= (float)width, along[v] /= (float)width;
        for (int at = first; at < width * ROW; at += ROW) EACH_VECTOR {
            Vector centred = AT(gradient + at + v * LANES) - mean[v] - AT(normalised + at + v * LANES) * along[v];
            AT(gradient + at + v * LANES) = centred * AT(scale + first + v * LANES);
        }
    }
}

static void relu_backward(int width, const float *values, float *gradient)
{
    for (int at = 0; at < width * ROW; at += ROW)
        UNROLLED for (int sample = 0; sample < CHUNK; sample += LANES)
            AT(gradient + at + sample) = where_positive(AT(values + at + sample), AT(gradient + at + sample));
}

INLINE float chunk_sum(const float *row)
{
    Vector sum = AT(row);
    UNROLLED for (int sample = LANES; sample < CHUNK; sample += LANES) sum += AT(row + sample);
#ifdef __AVX512F__
    return _mm512_reduce_add_ps(sum);
#else
    __m128 half = _mm256_castps256_ps128(sum) + _mm256_extractf128_ps(sum, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#endif
}
