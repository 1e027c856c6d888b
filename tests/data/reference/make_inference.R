# Writes inference.json: R's tests, residuals, medians and stratified fits. Run it in this folder.
library(survival)

# Every data set gets the columns start, stop, event and w. tests/inference_cases.py builds the same.
vet <- transform(read.csv("veteran.csv"), start = 0, stop = time, event = status, w = 1)
lung <- transform(subset(read.csv("lung.csv"), !is.na(inst)), start = 0, stop = time, event = status == 2, w = 1)
heart <- transform(read.csv("heart.csv"), w = 1)
cgd <- transform(read.csv("cgd.csv"), start = tstart, stop = tstop, event = status, w = 1)
sets <- list(
  ties = list(data = vet, x = c("karno", "age", "celltype"), by = "celltype", strata = c("trt", "prior")),
  late = list(data = heart, x = c("age", "transplant"), by = "transplant", strata = "surgery"),
  counts = list(data = transform(vet, w = rep_len(1:3, 137)), x = c("karno", "celltype"), by = "celltype", strata = "trt"),
  sampled = list(data = transform(vet, w = rep_len(c(0.5, 1, 1.75), 137), unit = 1:137),
                 x = c("karno", "celltype"), by = "celltype", strata = "trt"),
  clusters = list(data = transform(lung, unit = inst), x = "age", by = "sex", strata = "inst"),
  recurrent = list(data = transform(cgd, unit = id), x = c("treat", "age"), by = "treat", strata = "hos.cat")
)
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)
model <- function(terms, strata = NULL, left = "Surv(start, stop, event)") {
  reformulate(c(terms, if (length(strata)) sprintf("strata(%s)", strata)), left)
}
cox <- function(formula, d, ...) {
  do.call(coxph, c(list(formula, d, weights = d$w, model = TRUE, ...), if (!is.null(d$unit)) list(cluster = d$unit)))
}
out <- list()

arms <- data.frame(stop = c(1:40, 1:40 + 0.5), event = c(1:40 %% 4 > 0, 1:40 == 20), arm = rep(0:1, each = 40))
fit <- coxph(Surv(stop, event) ~ arm, arms, control = tight)
out$rare_arm <- list(coef = coef(fit), se = sqrt(vcov(fit)))

# The score test for x g(t), with scores summed by unit: follow-up is cut at every event time.
robust_zph <- function(fit, s, strata, ties) {
  d <- survSplit(Surv(start, stop, event) ~ ., s$data, cut = unique(s$data$stop[s$data$event == 1]))
  d$z <- model.matrix(reformulate(s$x), d)[, -1, drop = FALSE]
  d$zg <- d$z * log(d$stop)
  b <- seq_along(coef(fit))
  wide <- cox(model(c("z", "zg"), strata), d, ties = ties, init = c(coef(fit), 0 * b), iter.max = 0)
  scores <- rowsum(d$w * residuals(wide, "score"), d$unit)
  information <- solve(wide$naive.var)
  scores <- scores[, -b, drop = FALSE] - scores[, b, drop = FALSE] %*% solve(information[b, b], information[b, -b, drop = FALSE])
  colSums(scores) %*% solve(crossprod(scores), colSums(scores))
}

for (name in names(sets)) for (stratified in c(FALSE, TRUE)) {
  s <- sets[[name]]
  s$data[c("start", "stop", "w")] <- lapply(s$data[c("start", "stop", "w")], as.numeric)
  s$data$stratum <- interaction(s$data[s$strata], drop = TRUE)
  d <- s$data
  strata <- if (stratified) "stratum"
  key <- paste0(name, if (stratified) " stratified")
  for (ties in c("efron", "breslow")) {
    fit <- cox(model(s$x, strata), d, ties = ties, control = tight)
    b <- coef(fit)
    some <- function(r) as.matrix(r)[seq(1, NROW(r), 5), ]
    values <- list(
      coef = b, se = sqrt(diag(vcov(fit))), loglik = fit$loglik[2],
      wald = sapply(fit$assign, function(k) b[k] %*% solve(vcov(fit)[k, k], b[k])),
      martingale = some(residuals(fit)),
      # Sums at each time, since the order of tied events is arbitrary.
      schoenfeld = some(with(list(r = as.matrix(residuals(fit, "schoenfeld"))), rowsum(r, as.numeric(rownames(r)))))
    )
    if (all(d$w == 1)) {
      r <- as.matrix(residuals(fit, "scaledsch"))
      values$scaled_schoenfeld <- some(rowsum(r, as.numeric(rownames(as.matrix(residuals(fit, "schoenfeld"))))))
    }
    for (g in c("km", "identity", "log")) values[[paste0("zph_", g)]] <- cox.zph(fit, g)$table[, "chisq"]
    if (!is.null(d$unit)) values$zph_robust <- robust_zph(fit, s, strata, ties)
    if (stratified) values$cumhaz <- sapply(c(1, 30, 100), function(i) {
      summary(survfit(fit, d[i, ], se.fit = FALSE), times = c(30, 90, 200), extend = TRUE)$cumhaz
    })
    out[[paste(key, ties)]] <- values
  }
  groups <- sprintf("factor(%s)", s$by)
  repeated <- if (is.null(d$unit)) d[rep(seq_len(nrow(d)), d$w), ]
  out[[paste(key, "log_rank")]] <- list(statistic = if (!is.null(d$unit)) {
    cox(model(groups, strata), d, ties = "breslow")$rscore
  } else if (name == "late") { # survdiff takes no late entry, and the exact score test is the same test
    coxph(model(groups, strata), d, ties = "exact", iter.max = 0)$score
  } else {
    survdiff(model(groups, strata, "Surv(stop, event)"), repeated)$chisq
  })
}

for (name in setdiff(names(sets), "recurrent")) {
  d <- sets[[name]]$data
  curve <- do.call(survfit, c(
    list(model(sets[[name]]$by, left = if (name == "late") "Surv(start, stop, event)" else "Surv(stop, event)"), d),
    list(weights = d$w, conf.type = "log-log"), if (!is.null(d$unit)) list(cluster = d$unit, robust = TRUE)
  ))
  out[[paste(name, "median")]] <- quantile(curve, 0.5)
}

# Mean days alive in the first year, at Karnofsky scores of 50 and 80, when its effect follows 1 - KM in time.
km <- survfit(Surv(time, status) ~ 1, vet)
steps <- survSplit(Surv(time, status) ~ karno + age + trt + celltype, vet, cut = km$time)
steps$g <- 1 - c(1, km$surv)[match(steps$time, km$time)]
terms <- ~ karno + age + trt + celltype + karno:g
b <- coef(coxph(update(terms, Surv(tstart, time, status) ~ .), steps, ties = "breslow"))
risk <- function(d) exp(drop(model.matrix(terms, d)[, names(b)] %*% b))
year <- km$time[km$time <= 365]
jumps <- sapply(year, function(t) with(steps, sum(status[time == t]) / sum(risk(steps)[time == t])))
out[["fading"]] <- list(rmst = sapply(c(50, 80), function(k) {
  rates <- sapply(seq_along(year), function(i) jumps[i] * risk(transform(vet, karno = k, g = 1 - c(1, km$surv)[i])))
  sum(c(1, rowMeans(exp(-apply(rates, 1, cumsum)))) * diff(c(0, year, 365)))
}))

eyes <- read.csv("retinopathy.csv")
ratios <- function(formula) summary(coxph(formula, eyes, cluster = id))$coefficients
plain <- ratios(Surv(futime, status) ~ trt + type)
nested <- ratios(Surv(futime, status) ~ type / trt)
out[["retinopathy"]] <- list(
  ratio = plain["trt", 2], se = plain["trt", 4], p = plain["trt", 6], by_type = nested[2:3, 2],
  p_interaction = ratios(Surv(futime, status) ~ type * trt)[3, 6]
)

numbers <- function(x) sprintf("[%s]", paste(ifelse(is.na(x), "Infinity", sprintf("%.9g", x)), collapse = ", "))
entry <- function(values) paste(sprintf('"%s": %s', names(values), sapply(values, numbers)), collapse = ", ")
writeLines(c("{", paste(sprintf('  "%s": {%s}', names(out), sapply(out, entry)), collapse = ",\n"), "}"), "inference.json")
