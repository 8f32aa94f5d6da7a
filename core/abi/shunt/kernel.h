/* The vocabulary that shunt and its backends share: types, opcodes and the description of a kernel.
 *
 * This header is C and is part of the plugin ABI. Constants never change their values. A struct that begins
 * with `size` grows only at its end; the others are stored in arrays and never change. */
#ifndef SHUNT_KERNEL_H
#define SHUNT_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#define SHUNT_MAX_RANK 8

typedef int32_t shunt_dtype;
enum {
  SHUNT_BOOL = 0, /* one byte, 0 or 1 */
  SHUNT_INT32 = 1,
  SHUNT_INT64 = 2,
  SHUNT_FLOAT32 = 3,
  SHUNT_FLOAT64 = 4,
  SHUNT_COMPLEX64 = 5, /* the real part, then the imaginary one; only in named operations */
  SHUNT_COMPLEX128 = 6
};

/* Bytes in one element, or 0 for a type that this header does not know. */
static inline size_t shunt_dtype_bytes(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_BOOL: return 1;
    case SHUNT_INT32:
    case SHUNT_FLOAT32: return 4;
    case SHUNT_INT64:
    case SHUNT_FLOAT64:
    case SHUNT_COMPLEX64: return 8;
    case SHUNT_COMPLEX128: return 16;
    default: return 0;
  }
}

/* An argument of a kernel: `real` for the floating-point types, `integer` for the others. */
typedef union shunt_scalar {
  int64_t integer;
  double real;
} shunt_scalar;

/* Memory on a device. Each backend decides what the pointer means. */
typedef struct shunt_buffer shunt_buffer;

/* Element (i0, i1, ...) lies `offset + i0 * strides[0] + i1 * strides[1] + ...` elements into the buffer.
 * No extent is 0. A stride of 0 repeats an element. */
typedef struct shunt_tensor {
  shunt_buffer* buffer;
  int64_t offset;
  shunt_dtype dtype;
  int32_t rank;
  int64_t shape[SHUNT_MAX_RANK];
  int64_t strides[SHUNT_MAX_RANK];
} shunt_tensor;

/* Operands have the type of the step, except for casts, comparisons and the condition of `where`.
 * Integer arithmetic wraps. Floating-point arithmetic follows IEEE 754. */
typedef int32_t shunt_opcode;
enum {
  SHUNT_OP_INPUT = 0,  /* this element of inputs[operands[0]] */
  SHUNT_OP_SCALAR = 1, /* scalars[operands[0]] */
  SHUNT_OP_CAST = 2,
  SHUNT_OP_WHERE = 3, /* operands[0] ? operands[1] : operands[2] */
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
  SHUNT_OP_ERF = 16
};

/* One step of a fused program. Its operands are the indices of earlier steps; unused ones are -1. */
typedef struct shunt_step {
  shunt_opcode opcode;
  shunt_dtype dtype;
  int32_t operands[3];
} shunt_step;

typedef int32_t shunt_reduction;
enum {
  SHUNT_REDUCE_NONE = 0,
  SHUNT_REDUCE_SUM = 1,
  SHUNT_REDUCE_MAX = 2 /* NaN if any element is NaN */
};

/* Steps that run for every index of `shape`; the last one is the result. Every input has this shape.
 * The last `reduced_rank` axes are reduced away. The output has the others, is contiguous, and overlaps
 * no input. */
typedef struct shunt_program {
  size_t size;
  const shunt_step* steps;
  int32_t step_count;
  int32_t rank; /* 0 for a single element */
  int64_t shape[SHUNT_MAX_RANK];
  shunt_reduction reduction;
  int32_t reduced_rank;
  int32_t accumulates; /* 1: the output holds the reduction of earlier tiles, to be combined with this one */
} shunt_program;

/* Runs `program`. */
#define SHUNT_OPERATION_FUSED "fused"

/* The other operations are the BLAS and LAPACK routines of the same names, in the type of outputs[0].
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
 *   syevd          jobz uplo                               a w info         heevd, if a is complex
 *   geqrf                                                  a tau info
 *   orgqr                                      tau         a info
 *   gesdd          jobz: N, S or A                         a s u vt info    no u and vt if jobz is N
 *   gelsd                                                  a b s info       may take a to have full rank
 *
 * `ipiv` is int64 and counts from 1. `info` is int32. What a routine with `info` reads is
 * finite and of moderate size. Unless `info` comes back as 0 the outputs are dropped, so a device may answer
 * with any other value for a matrix that it does not trust itself with. */
#define SHUNT_OPERATION_GEMM "gemm"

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
} shunt_kernel;

#endif
