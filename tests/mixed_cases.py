"""Simulated trials and the models that are pinned to lme4. Run this file, with R installed, to pin them again."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

PINNED = Path(__file__).with_name("stored") / "lme4.csv"
CASES = [  # formula, family, contrasts
    ("rt - base ~ x + (1 | item)", "gaussian", "treatment"),
    ("1000/rt ~ x + (1 | subject)", "gaussian", "treatment"),
    ("-1000/rt ~ I(x^2) + log(base) + (1 | subject) + (1 | item)", "gaussian", "treatment"),
    ("sqrt(rt) ~ as.factor(list) + (1 | subject)", "gaussian", "treatment"),
    ("log(rt) ~ a * b + (1 + a | subject) + (1 | item)", "gaussian", "treatment"),
    ("log(rt) ~ a * b + (1 + a | subject) + (1 + a | item)", "gaussian", "sum"),
    ("log(rt) ~ 0 + a/b + poly(x, 2) + (1 + scale(x) || subject)", "gaussian", "treatment"),
    ("log(rt) ~ (a + b + x)^2 - b:x + (1 | subject) + (1 | frame/item)", "gaussian", "sum"),
    ("log(rt) ~ x + twice + word.length + (1 + x | subject) + (1 | subject:b) + (1 | item)", "gaussian", "treatment"),
    ('log(rt) ~ relevel(factor(b), ref = "r") + I(x > 0) + (0 + a | subject)', "gaussian", "treatment"),
    ("log(rt) ~ gappy + (1 + x + word.length | subject) + (1 | list)", "gaussian", "treatment"),
    ("correct ~ x + (1 | subject) + (1 | item)", "binomial", "treatment"),
    ("correct ~ a * b + (1 + a | subject) + (1 | item)", "binomial", "sum"),
    ("rt > 400 ~ x + (1 + x || subject) + (1 | frame/item)", "binomial", "treatment"),
]
_R = """
suppressMessages(library(lmerTest))
rows <- read.csv("trials.csv")
centred <- function(n, ...) contr.treatment(n, ...) - 1 / length(n)
one <- function(formula, family, contrasts) {
  options(contrasts = c(if (contrasts == "sum") "centred" else "contr.treatment", "contr.poly"))
  model <- as.formula(formula)
  exact <- glmerControl(tolPwrss = 1e-12)  # by default, glmer's inner search stops a little early
  fit <- if (family == "binomial") glmer(model, rows, binomial, control = exact) else lmer(model, rows)
  found <- coef(summary(fit))
  df <- if (family == "binomial") Inf else found[, "df"]
  data.frame(formula, term = rownames(found), b = found[, 1], se = found[, 2], df, deviance = -2 * c(logLik(fit)))
}
cases <- read.csv("cases.csv")
write.csv(do.call(rbind, Map(one, cases$formula, cases$family, cases$contrasts)), "lme4.csv", row.names = FALSE)
"""


def trials() -> pd.DataFrame:
    """Twenty people and 24 items in 8 frames, with a tenth of the trials lost. The old generator never changes."""
    random = np.random.RandomState(1)
    subject, item = np.divmod(np.arange(480), 24)
    rows = pd.DataFrame({"subject": subject, "item": item, "frame": item // 3, "list": subject % 4})
    rows["a"] = np.where((subject + item) % 2, "low", "High")
    rows["b"] = np.array(list("pqr"))[(subject // 2 + item) % 3]
    rows["x"] = random.normal(size=480).round(3)
    rows["twice"] = 2 * rows["x"]
    rows["word.length"] = random.poisson(4, 480)
    rows["gappy"] = rows["x"].mask(random.random(480) < 0.1)
    rows["base"] = random.randint(100, 200, 480)
    by_subject, by_item = random.normal(size=(3, 20))[:, subject], random.normal(size=(2, 24))[:, item]
    effect = by_subject[0] + by_item[0] + random.normal(size=8)[item // 3] + (0.5 + 0.5 * by_subject[1]) * rows["x"]
    effect += (0.5 + by_subject[2] + 0.7 * by_item[1]) * ((subject + item) % 2 - 0.5)
    rows["rt"] = np.exp(6 + 0.15 * (effect + random.normal(size=480))).round()
    rows["correct"] = (effect + random.logistic(size=480) > -1).astype(int)
    return rows[random.random(480) < 0.9]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        trials().to_csv(Path(folder, "trials.csv"), index=False)
        pd.DataFrame(CASES, columns=["formula", "family", "contrasts"]).to_csv(Path(folder, "cases.csv"), index=False)
        Path(folder, "fit.R").write_text(_R)
        subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True)
        pd.read_csv(Path(folder, "lme4.csv")).to_csv(PINNED, index=False, float_format="%.8g")
