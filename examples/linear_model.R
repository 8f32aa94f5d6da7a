# A linear model with many predictors, by the normal equations: Rscript linear_model.R [PREDICTORS]
arguments <- commandArgs(trailingOnly = TRUE)
predictors <- if (length(arguments) > 0) as.integer(arguments[1]) else 3000
rows <- 4 * predictors

set.seed(1)
x <- cbind(1, matrix(runif(rows * (predictors - 1), -1, 1), rows))
truth <- c(rep(1, 20), rep(0, predictors - 20))
y <- x %*% truth + rnorm(rows)

gram <- crossprod(x)
root <- chol(gram)
estimates <- backsolve(root, backsolve(root, crossprod(x, y), transpose = TRUE))
variance <- sum((y - x %*% estimates)^2) / (rows - predictors)
errors <- sqrt(variance * diag(solve(gram)))
leverage <- colSums(backsolve(root, t(x), transpose = TRUE)^2)
p_values <- 2 * pt(-abs(estimates / errors), rows - predictors)

cat(sprintf("residual standard error: %.5f\n", sqrt(variance)))
cat(sprintf("predictors that survive Holm's correction: %d\n", sum(p.adjust(p_values, "holm") < 0.01)))
cat(sprintf("greatest leverage: %.5f\n", max(leverage)))
