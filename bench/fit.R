# Times the fit behind R's lm, which knows nothing of shunt, and prints one line of JSON.
#
# usage: Rscript fit.R ROWS COLUMNS CALLS
sizes <- as.numeric(commandArgs(trailingOnly = TRUE))
set.seed(1)
x <- runif(sizes[1] * sizes[2])
dim(x) <- sizes[1:2]
truth <- seq_len(sizes[2]) / sizes[2]
y <- drop(x %*% truth)
seconds <- numeric(sizes[3])
for (call in seq_along(seconds)) {
  fit <- NULL
  seconds[call] <- system.time(fit <- .lm.fit(x, y))[["elapsed"]]
}
cat(sprintf('{"seconds": [%s], "error": %g}\n', toString(seconds), max(abs(fit$coefficients - truth))))
