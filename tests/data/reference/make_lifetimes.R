# Writes lifetimes.json: R's survreg on the cases of tests/methods/test_lifetime_laws.py. Run it in this folder.
library(survival)

wearout <- read.csv("../traps/wearout.csv")
lung <- subset(read.csv("lung.csv"), !is.na(inst))
lung <- transform(lung, dead = status == 2, w = 0.5 + seq_along(time) %% 4)
# Deaths as if they were found at visits every 90 days.
lung <- transform(lung, lower = ifelse(dead, 90 * ceiling(time / 90) - 90, time))
lung <- transform(lung, lower = ifelse(lower > 0, lower, NA), upper = ifelse(dead, 90 * ceiling(time / 90), NA))

numbers <- function(x) sprintf("[%s]", paste(sprintf("%.10g", x), collapse = ", "))
lines <- c()
for (law in c("weibull", "lognormal", "loglogistic")) {
  fits <- list(
    wearout = survreg(Surv(hours, state == "F") ~ 1, wearout, weights = units, dist = law, init = c(9, 0)),
    plain = survreg(Surv(time, dead) ~ age + sex, lung, dist = law),
    clusters = survreg(Surv(time, dead) ~ age + sex, lung, cluster = inst, dist = law),
    sampling = survreg(Surv(time, dead) ~ age + sex, lung, weights = w, dist = law),
    intervals = survreg(Surv(lower, upper, type = "interval2") ~ age + sex, lung, dist = law)
  )
  for (name in names(fits)) {
    fit <- fits[[name]]
    # survreg's own robust = TRUE leaves the weights out of the scores, so its errors shrink as they grow.
    if (name == "sampling") fit$var <- crossprod(lung$w * residuals(fit, "dfbeta"))
    lines <- c(lines, sprintf(
      '  "%s %s": {"coef": %s, "se": %s, "tenth": %.10g}', name, law,
      numbers(c(coef(fit), log(fit$scale))), numbers(sqrt(diag(vcov(fit)))),
      predict(fit, type = "quantile", p = 0.1)[1]
    ))
  }
}
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "lifetimes.json")
