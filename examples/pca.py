"""How many factors lie behind a table? Principal components in scikit-learn: pca.py [VARIABLES]"""

import sys

import numpy as np
from sklearn.decomposition import PCA

FACTORS = 12


def main() -> None:
    variables = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    samples = 3 * variables
    random = np.random.default_rng(0)
    table = random.standard_normal((samples, FACTORS)) @ random.standard_normal((FACTORS, variables))
    table += 2 * random.standard_normal((samples, variables))

    model = PCA().fit(table)

    # The variances of pure noise end at the edge of the Marchenko-Pastur law.
    variances = model.explained_variance_
    edge = variances[len(variances) // 10 :].mean() * 1.5 * (1 + np.sqrt(variables / samples)) ** 2
    found = int(np.sum(variances > edge))
    print(f"factors above the noise: {found}")
    print(f"variance that they explain: {model.explained_variance_ratio_[:found].sum():.4%}")


if __name__ == "__main__":
    main()
