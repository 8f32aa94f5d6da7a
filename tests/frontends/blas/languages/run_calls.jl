# Runs each line of calls.txt. See test_languages.py.
using LinearAlgebra, Random

Random.seed!(1)
n = 150
A, B, X, y = randn(n, n), randn(n, n), randn(2n, n), randn(2n)
Z, shift = A + im * B, 4 * sqrt(n) * I
K = A + A'
S, P, H, U = K + shift, B + B' + shift, Z + Z' + 2shift, triu(A) + shift

size_of(result::Union{Number,AbstractArray}) = sum(abs, result)
size_of(parts) = sum(size_of, parts)

for call in eachline("calls.txt")
    open(log -> println(log, "next"), ENV["MOCK_RANGES"], "a")
    println(size_of(eval(Meta.parse(call))))
end
