# Runs each line of calls.txt. See test_languages.py.
set.seed(1)
n <- 150
A <- matrix(rnorm(n * n), n)
B <- matrix(rnorm(n * n), n)
X <- matrix(rnorm(2 * n * n), 2 * n)
y <- rnorm(2 * n)
Z <- A + 1i * B
shift <- 4 * sqrt(n) * diag(n)
K <- A + t(A)
S <- K + shift
P <- B + t(B) + shift
H <- Z + Conj(t(Z)) + 2 * shift
U <- A * upper.tri(A, diag = TRUE) + shift

for (call in readLines("calls.txt")) {
  cat("next\n", file = Sys.getenv("MOCK_RANGES"), append = TRUE)
  cat(sprintf("%.12e\n", sum(abs(unlist(eval(str2lang(call)))))))
}
