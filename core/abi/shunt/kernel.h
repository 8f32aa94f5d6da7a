/* The vocabulary that shunt and its backends share: types, opcodes and the description of a kernel.
 *
 * This header is C and is part of the plugin ABI. Constants never change their values. A struct that begins
 * with `size` grows only at its end; the others are stored in arrays and never change. */
#ifndef SHUNT_KERNEL_H
#define SHUNT_KERNEL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SHUNT_MAX_RANK 8

/* Of the fused programs that this header describes. */
#define SHUNT_PROGRAM_VERSION 3

typedef int32_t shunt_dtype;
enum {
  SHUNT_BOOL = 0, /* one byte, 0 or 1 */
  SHUNT_INT32 = 1,
  SHUNT_INT64 = 2,
  SHUNT_FLOAT32 = 3,
  SHUNT_FLOAT64 = 4,
  SHUNT_COMPLEX64 = 5, /* the real part, then the imaginary one; only in named operations */
  SHUNT_COMPLEX128 = 6,
  SHUNT_FLOAT16 = 7,  /* IEEE 754's binary16 */
  SHUNT_BFLOAT16 = 8, /* the upper half of a float32 */
  /* These three are in programs of version 2, and in the operations that plugins bring. */
  SHUNT_INT8 = 9,
  SHUNT_UINT8 = 10,
  SHUNT_INT16 = 11,
  /* Only in the operations that plugins bring. A program has them as the signed types of their width. */
  SHUNT_UINT16 = 12,
  SHUNT_UINT32 = 13,
  SHUNT_UINT64 = 14
};

/* Bytes in one element, or 0 for a type that this header does not know. */
static inline size_t shunt_dtype_bytes(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_BOOL:
    case SHUNT_INT8:
    case SHUNT_UINT8: return 1;
    case SHUNT_INT16:
    case SHUNT_UINT16:
    case SHUNT_FLOAT16:
    case SHUNT_BFLOAT16: return 2;
    case SHUNT_INT32:
    case SHUNT_UINT32:
    case SHUNT_FLOAT32: return 4;
    case SHUNT_INT64:
    case SHUNT_UINT64:
    case SHUNT_FLOAT64:
    case SHUNT_COMPLEX64: return 8;
    case SHUNT_COMPLEX128: return 16;
    default: return 0;
  }
}

/* Conversions of the 16-bit types. They round to nearest, ties to even, and have no branch, so that loops
 * over them vectorise. */
static inline uint32_t shunt_bits_of_float(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}
static inline float shunt_float_of_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}
static inline float shunt_from_bfloat16(uint16_t x) { return shunt_float_of_bits((uint32_t)x << 16); }
static inline uint16_t shunt_to_bfloat16(float x) {
  const uint32_t bits = shunt_bits_of_float(x);
  return (uint16_t)((x != x ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}
static inline float shunt_from_float16(uint16_t x) {
  const uint32_t size = x & 0x7FFFU;
  const uint32_t normal = (size << 13) + (size >= 0x7C00U ? 0x70000000U : 0x38000000U);
  const uint32_t subnormal = shunt_bits_of_float((float)(int32_t)size * 0x1p-24F);
  return shunt_float_of_bits((size < 0x400U ? subnormal : normal) | ((x & 0x8000U) << 16));
}
static inline uint16_t shunt_to_float16(float x) {
  const uint32_t bits = shunt_bits_of_float(x);
  const uint32_t size = bits & 0x7FFFFFFFU;
  const uint32_t normal = (size - 0x38000000U + 0xFFFU + ((size >> 13) & 1U)) >> 13;
  /* The last place of 0.5 is that of a subnormal float16, so the addition does the rounding. */
  const uint32_t subnormal = shunt_bits_of_float(shunt_float_of_bits(size) + 0.5F) - 0x3F000000U;
  const uint32_t finite = size < 0x38800000U ? subnormal : normal;
  const uint32_t beyond = size > 0x7F800000U ? 0x7E00U : 0x7C00U;
  return (uint16_t)((size >= 0x47800000U ? beyond : finite) | ((bits >> 16) & 0x8000U));
}
/* A float that rounds to 16 bits as the double itself would: the odd one of its two neighbours. */
static inline float shunt_round_to_odd(double x) {
  const float near = (float)x;
  const uint32_t overshot = (x > 0 ? near > x : near < x) ? 1U : 0U;
  return shunt_float_of_bits((shunt_bits_of_float(near) - overshot) | (near != x ? 1U : 0U));
}

/* An argument of a kernel: `real` for the floating-point types, `integer` for the others. */
typedef union shunt_scalar {
  int64_t integer;
  double real;
} shunt_scalar;

/* Memory on a device. Each backend decides what the pointer means. */
typedef struct shunt_buffer shunt_buffer;

/* Element (i0, i1, ...) lies `offset + i0 * strides[0] + i1 * strides[1] + ...` elements into the buffer.
 * No extent is 0. A stride of 0 repeats an element. In a fused program, a stride may be negative. */
typedef struct shunt_tensor {
  shunt_buffer* buffer;
  int64_t offset;
  shunt_dtype dtype;
  int32_t rank;
  int64_t shape[SHUNT_MAX_RANK];
  int64_t strides[SHUNT_MAX_RANK];
} shunt_tensor;

/* Operands have the type of the step, except where a cast, a comparison or a comment says otherwise. The
 * numbers of 8 and 16 bits are only read, cast, selected and written. Each step means what NumPy's function
 * of that name does: integer arithmetic wraps, and floating-point arithmetic follows IEEE 754, with each step
 * rounded. */
typedef int32_t shunt_opcode;
enum {
  SHUNT_OP_INPUT = 0,  /* this element of inputs[operands[0]] */
  SHUNT_OP_SCALAR = 1, /* scalars[operands[0]] */
  SHUNT_OP_CAST =
      2, /* a number that an integer type cannot hold becomes its lowest, unless it is an integer */
  SHUNT_OP_WHERE = 3, /* operands[0], a bool, ? operands[1] : operands[2] */
  SHUNT_OP_ADD = 4,
  SHUNT_OP_SUBTRACT = 5,
  SHUNT_OP_MULTIPLY = 6,
  SHUNT_OP_DIVIDE = 7, /* floating-point types only */
  SHUNT_OP_NEGATIVE = 8,
  SHUNT_OP_EQUAL = 9,
  SHUNT_OP_NOT_EQUAL = 10,
  SHUNT_OP_LESS = 11,
  SHUNT_OP_LESS_EQUAL = 12,
  SHUNT_OP_EXP = 13,
  SHUNT_OP_LOG = 14,
  SHUNT_OP_SQRT = 15,
  SHUNT_OP_ERF = 16,
  SHUNT_OP_RSQRT = 17, /* 1 / sqrt */
  SHUNT_OP_EXPM1 = 18,
  SHUNT_OP_LOG1P = 19,
  SHUNT_OP_LOG2 = 20,
  SHUNT_OP_LOG10 = 21,
  SHUNT_OP_SIN = 22,
  SHUNT_OP_COS = 23,
  SHUNT_OP_TAN = 24,
  SHUNT_OP_ASIN = 25,
  SHUNT_OP_ACOS = 26,
  SHUNT_OP_ATAN = 27,
  SHUNT_OP_SINH = 28,
  SHUNT_OP_COSH = 29,
  SHUNT_OP_TANH = 30,
  SHUNT_OP_ASINH = 31,
  SHUNT_OP_ACOSH = 32,
  SHUNT_OP_ATANH = 33,
  SHUNT_OP_FLOOR = 34,
  SHUNT_OP_CEIL = 35,
  SHUNT_OP_TRUNC = 36,
  SHUNT_OP_ROUND = 37, /* ties to even */
  SHUNT_OP_ATAN2 = 38,
  SHUNT_OP_HYPOT = 39,
  SHUNT_OP_COPYSIGN = 40,
  SHUNT_OP_NEXTAFTER = 41,
  SHUNT_OP_ABS = 42,
  SHUNT_OP_MINIMUM = 43, /* NaN if either is; of equals, the second */
  SHUNT_OP_MAXIMUM = 44,
  SHUNT_OP_FLOOR_DIVIDE = 45, /* of integers by 0, this and the remainder are 0 */
  SHUNT_OP_REMAINDER = 46,
  SHUNT_OP_POW = 47, /* a negative integer exponent counts as 0 */
  SHUNT_OP_AND = 48,
  SHUNT_OP_OR = 49,
  SHUNT_OP_XOR = 50,
  SHUNT_OP_SHIFT_LEFT = 51,
  SHUNT_OP_SHIFT_RIGHT = 52,
  SHUNT_OP_RESULT = 53,  /* operands[0] again; see shunt_program */
  SHUNT_OP_COUNTER = 54, /* int64: the position of this element of counters[operands[0]] */
  SHUNT_OP_GATHER =
      55, /* of inputs[operands[1]], whose strides are 0, the element at the int64 operands[0] */
  SHUNT_OP_UNIFORM = 56, /* from three int64: the element, the draw, and the seed, which all share */
  SHUNT_OP_NORMAL = 57,

  /* The rest are in programs of version 1; see `program_version` in <shunt/plugin.h>. */
  SHUNT_OP_LGAMMA = 58,
  SHUNT_OP_RANDOM_BITS = 59,   /* int64, from the operands of SHUNT_OP_UNIFORM */
  SHUNT_OP_MULTIPLY_HIGH = 60, /* int64: the upper half of the product, with both read as unsigned */
  SHUNT_OP_FMA = 61,           /* operands[0] * operands[1] + operands[2], rounded once */
  SHUNT_OP_LITERAL = 62,       /* the number operands[0] itself */

  /* Each element has variables of its own. A block reaches from a LOOP or an IF to its END, and no later step
   * names one of its steps. A backend that computes many elements at once may compute a block's values for
   * those that skip it, so every index and position is in range even then. Indices are int32 or int64. */
  SHUNT_OP_VARIABLE = 63, /* starts as operands[0]. If the number operands[1] is not -1, an array so long */
  SHUNT_OP_LOAD = 64,     /* the variable operands[0] as it is now; of an array, at the index operands[1] */
  SHUNT_OP_STORE = 65,    /* sets the variable operands[0] to operands[1]; an array at operands[2] */
  SHUNT_OP_LOOP = 66,     /* 0, 1, ... while less than operands[0]. operands[1] is a shunt_loop_kind */
  SHUNT_OP_IF = 67,       /* runs its block where operands[0], a bool, is true */
  SHUNT_OP_BREAK = 68,    /* leaves the innermost loop where operands[0], a bool, is true */
  SHUNT_OP_END = 69,
  SHUNT_OP_REPORT = 70, /* writes operands[0], an int64 other than 0, to the report; see shunt_program */

  /* In programs of version 3. */
  SHUNT_OP_ERFC = 71,
  SHUNT_OP_TGAMMA = 72
};

/* Running the rounds one after the other is right for every kind. */
typedef int32_t shunt_loop_kind;
enum {
  SHUNT_LOOP_PLAIN = 0,
  SHUNT_LOOP_BOUNDED = 1, /* it is expected to break long before its count */
  /* Its rounds depend on each other only in that they add to the variables that it stores and that were made
   * before it. They may be shared out, and those sums added up in any order. */
  SHUNT_LOOP_OF_SUMS = 2
};

/* One step of a fused program. Its operands are the indices of earlier steps; unused ones are -1. */
typedef struct shunt_step {
  shunt_opcode opcode;
  shunt_dtype dtype;
  int32_t operands[3];
} shunt_step;

/* How many of its operands, from the first, are steps rather than other indices or numbers. */
static inline int shunt_steps_read(const shunt_step* step) {
  switch (step->opcode) {
    case SHUNT_OP_INPUT:
    case SHUNT_OP_SCALAR:
    case SHUNT_OP_COUNTER:
    case SHUNT_OP_LITERAL:
    case SHUNT_OP_END: return 0;
    case SHUNT_OP_GATHER:
    case SHUNT_OP_VARIABLE:
    case SHUNT_OP_LOOP: return 1;
    default: return 1 + (step->operands[1] >= 0 ? 1 : 0) + (step->operands[2] >= 0 ? 1 : 0);
  }
}

static inline int shunt_is_a_draw(shunt_opcode opcode) {
  return opcode == SHUNT_OP_UNIFORM || opcode == SHUNT_OP_NORMAL || opcode == SHUNT_OP_RANDOM_BITS;
}

/* The SHUNT_OP_END of the block that steps[opening] opens. */
static inline int32_t shunt_end_of_block(const shunt_step* steps, int32_t opening) {
  for (int32_t index = opening, depth = 0;; ++index) {
    if (steps[index].opcode == SHUNT_OP_LOOP || steps[index].opcode == SHUNT_OP_IF) ++depth;
    if (steps[index].opcode == SHUNT_OP_END && --depth == 0) return index;
  }
}

typedef int32_t shunt_reduction;
enum {
  SHUNT_REDUCE_NONE = 0,
  SHUNT_REDUCE_SUM = 1,
  SHUNT_REDUCE_MAX = 2, /* NaN if any element is NaN */
  SHUNT_REDUCE_MIN = 3,
  SHUNT_REDUCE_PRODUCT = 4,
  SHUNT_REDUCE_ARGMAX = 5, /* int64: the row-major position of the first NaN, or else of the first greatest */
  SHUNT_REDUCE_ARGMIN = 6
};

/* Steps that run for every index of `shape`; the last one is the result. Every input has this shape.
 * The last `reduced_rank` axes are reduced away. The output has the others, is contiguous, and overlaps
 * no input.
 *
 * A program may instead end in one SHUNT_OP_RESULT for each output. With a reduction it then has several, of
 * one type. With none it has one, which may have gaps that must stay as they are.
 *
 * In version 1, a program with no reduction may have several outputs of any types. A result of it that is an
 * array variable is written whole, from that element of the output on.
 *
 * In version 3, those several outputs may have gaps, and lie in each other's. That is how the real and the
 * imaginary parts of a complex array are written. */
typedef struct shunt_program {
  size_t size;
  const shunt_step* steps;
  int32_t step_count;
  int32_t rank; /* 0 for a single element */
  int64_t shape[SHUNT_MAX_RANK];
  shunt_reduction reduction;
  int32_t reduced_rank;
  int32_t accumulates; /* 1: the output holds the reduction of earlier tiles, to be combined with this one */
  int32_t counter_count;
  const shunt_tensor* counters; /* with no buffer */

  /* Since version 1. */
  int32_t report;              /* see below */
  double element_flops;        /* a guess at the arithmetic for one index, counted in additions */
  int64_t most_table_elements; /* of the buffers that it gathers from */
} shunt_program;

/* A program with a report has one more output, the last: an int64 that ends as any one of the values that
 * were reported, or else as 0. */
enum {
  SHUNT_REPORT_NONE = 0,
  SHUNT_REPORT_STARTS = 1,
  SHUNT_REPORT_CONTINUES = 2 /* it holds the report of earlier tiles */
};

/* Runs `program`. */
#define SHUNT_OPERATION_FUSED "fused"

/* Most other operations are the BLAS and LAPACK routines of the same names, in the type of outputs[0].
 *
 * Every tensor is a matrix whose columns are contiguous, with the shape that the routine takes it in; a
 * vector is one column. So the sizes follow from the shapes, and strides[1] is the leading dimension if there
 * is more than one column. `modes` holds the character arguments in capitals, in Fortran's order. `scalars`
 * holds the real parts of alpha and beta, and then their imaginary parts. If beta is 0, c is not read.
 * Nothing between the columns is written. Of a symmetric, Hermitian or triangular matrix, only the triangle
 * that the modes name is read or written, and of a Hermitian one's diagonal only the real part is read.
 *
 *   operation      modes                       inputs      outputs
 *   gemm           transa transb               a b         c
 *   symm, hemm     side uplo                   a b         c
 *   syrk, herk     uplo trans                  a           c
 *   syr2k, her2k   uplo trans                  a b         c
 *   trmm, trsm     side uplo transa diag       a           b
 *   getrf                                                  a ipiv info
 *   getrs          trans                       a ipiv      b info
 *   gesv                                                   a ipiv b info
 *   getri                                      ipiv        a info
 *   potrf          uplo                                    a info
 *   potrs          uplo                        a           b info
 *   posv           uplo                                    a b info
 *   potri          uplo                                    a info
 *   sytrf          uplo                                    a ipiv info      symmetric, even if a is complex
 *   sytrs          uplo                        a ipiv      b info
 *   trtri          uplo diag                               a info
 *   syevd          jobz uplo                               a w info         heevd, if a is complex
 *   sygvd          jobz: V; uplo itype                     a b w info       itype is a digit; also hegvd
 *   geev           side: R                                 a w vr info      if a is real, w is wr beside wi
 *   geev           side: B                                 a w vr vl info   w and vr as for R, to the bit
 *   geqrf                                                  a tau info
 *   orgqr                                      tau         a info           ungqr, if a is complex
 *   ormqr          side trans                  a tau       c info           unmqr, if a is complex
 *   gesdd          jobz: N, S or A                         a s u vt info    no u and vt if jobz is N
 *   gelsd                                                  a b s info       may take a to have full rank
 *
 * `ipiv` is int64 and counts from 1. `info` is int32. What a routine with `info` reads is finite and of
 * moderate size, and a triangle that it inverts has no zero on its diagonal. Unless `info` comes back as 0
 * the outputs are dropped, so a device may answer with any other value for a matrix that it does not trust
 * itself with. */
#define SHUNT_OPERATION_GEMM "gemm"

/* gemm with alpha 1 and beta 0, for each index of a third axis that all three tensors have. The type is real,
 * and 16-bit products are added up in float32. */
#define SHUNT_OPERATION_GEMM_BATCHED "gemm_batched"

/* gemm_batched of 16-bit factors, whose sums are left in float32. */
#define SHUNT_OPERATION_GEMM_WIDENING "gemm_widening"

/* In the rest, outputs are contiguous, and so is the last axis of each input. */

/* x[rows][n] -> values[rows][k], int64 indices[rows][k]. Descending, with ties to the lower index, NaN
 * greatest and -0 equal to +0. int32, int64 or a floating-point type. */
#define SHUNT_OPERATION_TOPK "topk"

/* x[outer][length][inner] -> the running sums along its middle axis. int64, float32 or float64. */
#define SHUNT_OPERATION_CUMULATIVE_SUM "cumulative_sum"

/* indices[n], values[outer][n][inner] -> x[outer][length][inner], to which each value is added, in any order,
 * at its index along the middle axis. The indices are int64 and in range. int32, int64, float32 or float64.
 */
#define SHUNT_OPERATION_SCATTER_ADD "scatter_add"

/* In the next two, every tensor is contiguous and has the offset 0. */

/* The discrete Fourier transform over all axes but the first, of which there are 1 to 3. Nothing is scaled.
 * The mode says which transform it is:
 *
 *   F   complex x[batch]...[n] -> y[batch]...[n]             with exp(-2 pi i jk / n)
 *   B   the same, with exp(+2 pi i jk / n)
 *   R   real x[batch]...[n] -> y[batch]...[n / 2 + 1]        the first half of F
 *   C   no input; the outputs are real y[batch]...[n], and x[batch]...[n / 2 + 1], which it reads and may
 *       overwrite. It is B along the other axes, and then along the last, where x is half of a sequence with
 *       conjugate symmetry. An imaginary part that this symmetry rules out is ignored. */
#define SHUNT_OPERATION_FFT "fft"

/* starts[rows + 1], columns[entries], values[entries], x[n][k] -> y[rows][k], the product of a matrix in
 * compressed sparse rows and a dense one. The indices count from 0, are in range, and are
 * both int32 or both int64. A row's columns may be in any order, and repeat. float32 or float64. shunt runs
 * this as a fused program on a device that lacks it. */
#define SHUNT_OPERATION_CSR_PRODUCT "csr_product"

/* Many small matrices, which lie row by row and are finite. `info` is one int64. It is 0, or for any one
 * matrix that has no answer, n times its index plus LAPACK's `info`. shunt runs these two, and real products,
 * as fused programs on a device that lacks them.
 *
 *   solve_batched      a[count][n][n], b[count][k][n] -> x[count][k][n], info     for k right-hand sides
 *   cholesky_batched   a[count][n][n] -> l[count][n][n], info                     zeros above the diagonal
 */
#define SHUNT_OPERATION_SOLVE_BATCHED "solve_batched"
#define SHUNT_OPERATION_CHOLESKY_BATCHED "cholesky_batched"

/* q[B][H][D], sinks[B][H], window[B][capacity][D], compressed[B][rows][D], ... -> out[B][H][D]
 *
 * docs/attention.md has the formula. The two caches have one type, float32 or 16-bit, and the other reals are
 * float32. Each of the four modes that is 'Y' adds an input: int64 starts[B], int64 lengths[B] of the window,
 * int64 lengths[B] of the compressed rows, and mask[B][rows]. Otherwise the integer scalar of the same index
 * serves every sequence, and there is no mask. D is at most 512. */
#define SHUNT_OPERATION_DECODE_ATTENTION "decode_attention"

/* The least precise type to which a product may round its float32 factors. Sums stay float32. */
typedef int32_t shunt_precision;
enum {
  SHUNT_PRECISION_EXACT = 0,
  SHUNT_PRECISION_TF32 = 1,
  SHUNT_PRECISION_BF16 = 2,
  SHUNT_PRECISION_FP16 = 3
};

/* Everything that a kernel points to belongs to the caller and lasts only for the call. */
typedef struct shunt_kernel {
  size_t size;
  const char* operation;
  const shunt_tensor* inputs;
  const shunt_tensor* outputs;
  const shunt_scalar* scalars;
  int32_t input_count;
  int32_t output_count;
  int32_t scalar_count;
  const shunt_program* program; /* null unless the operation is SHUNT_OPERATION_FUSED */
  const char* modes;            /* never null */
  shunt_precision precision;
  /* Hints, which a backend may ignore. 0 leaves the choice to it. `shunt tune` searches for the first two. */
  int64_t group_threads; /* the most threads in a group, a power of two */
  int64_t group_percent; /* scales the number of groups over which a reduction or a scan is spread */
  int64_t cores;         /* the most of the host's cores to compute on; the others are feeding devices */
} shunt_kernel;

#endif
