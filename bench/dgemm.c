/* Times dgemm_ on square matrices in ordinary memory, and prints one line of JSON.
 *
 *     bench_dgemm SIZE WARM_UP_SECONDS SAMPLES [CALLS_IN_A_SAMPLE]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void dgemm_(const char* mode_a, const char* mode_b, const int* m, const int* n, const int* k,
            const double* alpha, const double* a, const int* lda, const double* b, const int* ldb,
            const double* beta, double* c, const int* ldc);

typedef struct Product {
  int size;
  double *a, *b, *c;
} Product;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static double* random_values(size_t count) {
  static unsigned long long state = 1;
  double* values = malloc(count * sizeof *values);
  if (values == NULL) abort();
  for (size_t i = 0; i < count; ++i) {
    state = (state * 6364136223846793005ULL) + 1442695040888963407ULL;
    values[i] = (double)(state >> 11) * 0x1p-53;
  }
  return values;
}

static double time_of_a_call(const Product* p, long calls) {
  const double one = 1;
  const double zero = 0;
  const double began = now();
  for (long i = 0; i < calls; ++i) {
    dgemm_("N", "N", &p->size, &p->size, &p->size, &one, p->a, &p->size, p->b, &p->size, &zero, p->c,
           &p->size);
  }
  return (now() - began) / (double)calls;
}

static double* times_vector(const double* matrix, const double* vector, size_t size) {
  double* result = calloc(size, sizeof *result);
  if (result == NULL) abort();
  for (size_t column = 0; column < size; ++column) {
    for (size_t row = 0; row < size; ++row) result[row] += matrix[(column * size) + row] * vector[column];
  }
  return result;
}

/* c x against a (b x), which involves every element of c. */
static double relative_error(const Product* p) {
  const size_t size = (size_t)p->size;
  double* x = random_values(size);
  double* bx = times_vector(p->b, x, size);
  double* expected = times_vector(p->a, bx, size);
  double* found = times_vector(p->c, x, size);
  double error = 0;
  for (size_t i = 0; i < size; ++i) error += fabs((found[i] / expected[i]) - 1) / (double)size;
  free(x);
  free(bx);
  free(expected);
  free(found);
  return isnan(error) ? 1 : error;
}

static int lines_with(const char* path, const char* text, long* number_after) {
  FILE* file = fopen(path, "r");
  int count = 0;
  char line[4096];
  while (file != NULL && fgets(line, sizeof line, file) != NULL) {
    const char* found = strstr(line, text);
    if (found == NULL) continue;
    ++count;
    if (number_after != NULL) *number_after = strtol(found + strlen(text), NULL, 10);
  }
  if (file != NULL) fclose(file);
  return count;
}

int main(int count, char** arguments) {
  if (count < 4) {
    fputs("usage: bench_dgemm SIZE WARM_UP_SECONDS SAMPLES [CALLS_IN_A_SAMPLE]\n", stderr);
    return 2;
  }
  const int size = (int)strtol(arguments[1], NULL, 10);
  const double warm_up_seconds = strtod(arguments[2], NULL);
  const long samples = strtol(arguments[3], NULL, 10);
  const long calls = count > 4 ? strtol(arguments[4], NULL, 10) : 1;
  const size_t elements = (size_t)size * (size_t)size;
  const Product product = {size, random_values(elements), random_values(elements), random_values(elements)};

  const double began = now();
  printf("{\"first\": %g, \"seconds\": [", time_of_a_call(&product, 1));
  while (now() - began < warm_up_seconds) time_of_a_call(&product, calls);
  /* What is checked must come from the calls that were timed. */
  if (samples > 0) memset(product.c, 0xFF, elements * sizeof(double));
  for (long i = 0; i < samples; ++i) printf("%s%g", i == 0 ? "" : ", ", time_of_a_call(&product, calls));

  long threads = 0;
  lines_with("/proc/self/status", "Threads:", &threads);
  const int drivers =
      lines_with("/proc/self/maps", "libcuda.", NULL) + lines_with("/proc/self/maps", "libOpenCL.", NULL);
  printf("], \"error\": %g, \"threads\": %ld, \"driver_loaded\": %s}\n", relative_error(&product), threads,
         drivers > 0 ? "true" : "false");
  free(product.a);
  free(product.b);
  free(product.c);
  return 0;
}
