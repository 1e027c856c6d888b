# Records measures of Cox models' predictions in validation.csv. Run in this folder.
# Each model is fitted to the odd rows and judged on the even ones.
suppressMessages({library(survival); library(prodlim); library(riskRegression); library(pec)})
lines <- list()
add <- function(data, state, measure, time, estimate, se = NA)
  lines[[length(lines) + 1]] <<- data.frame(data, state, measure, time, estimate, se)

judge <- function(name, state, test, risk, times, cause) {
  # hazardry puts events before censoring in a tie, also at the time asked about. Times here are whole.
  test$time <- test$time + 0.25 * (test$status == 0)
  # The cause is coded as 1, since Score's standard error of the AUC changes with the code.
  if (cause == 2) test$status <- c(0, 2, 1)[test$status + 1]
  competing <- max(test$status) > 1
  found <- Score(list(model = risk), Hist(time, status) ~ 1, test, times = times, cause = 1,
                 summary = "ipa", cens.model = "km", conservative = FALSE)
  auc <- found$AUC$score
  brier <- found$Brier$score[found$Brier$score$model == "model", ]
  add(name, state, "auc", times, auc$AUC, auc$se)
  add(name, state, "brier", times, brier$Brier, brier$se)
  add(name, state, "scaled_brier", times, brier$IPA)
  lost <- survfit(Surv(time, status == 0) ~ 1, test)
  followed <- stepfun(lost$time, c(1, lost$surv))
  incidence <- summary(survfit(Surv(time, factor(status)) ~ 1, test), times)$pstate[, 2]
  for (k in seq_along(times)) {
    p <- risk[, k]
    t <- times[k]
    case <- test$time <= t & test$status == 1
    weight <- (test$time > t | test$status > 0) / followed(pmin(test$time, t))
    fit <- glm(case ~ qlogis(p), quasibinomial, weights = weight, control = list(epsilon = 1e-12))
    add(name, state, "calibration_slope", t, coef(fit)[[2]])
    add(name, state, "observed_over_expected", t, incidence[k] / mean(p))
    uno <- if (competing) {
      pec::cindex(list(model = cbind(p)), Hist(time, status) ~ 1, test, eval.times = t, cause = 1,
                  cens.model = "marginal", tiedOutcomeIn = FALSE, tiedMatchIn = FALSE, verbose = FALSE)$AppCindex$model
    } else {
      concordance(Surv(time, status) ~ p, test, reverse = TRUE, timewt = "n/G2", ymax = t)$concordance
    }
    add(name, state, "concordance", t, uno)
  }
}

gbsg <- transform(read.csv("gbsg.csv"), time = rfstime)
odd <- seq_len(nrow(gbsg)) %% 2 == 1
fit <- coxph(Surv(time, status) ~ age + size + nodes + pgr, gbsg[odd, ], ties = "breslow", x = TRUE)
times <- c(730, 1826)
judge("gbsg", "", gbsg[!odd, ], predictRisk(fit, gbsg[!odd, ], times), times, 1)

mgus <- transform(read.csv("mgus2.csv"), time = ifelse(pstat == 1, ptime, futime),
                  status = ifelse(pstat == 1, 1, 2 * death))
mgus <- mgus[!is.na(mgus$hgb), ]
odd <- seq_len(nrow(mgus)) %% 2 == 1
fit <- CSC(Hist(time, status) ~ age + hgb, mgus[odd, ], ties = "breslow")
times <- c(60, 120)
for (cause in 1:2) {
  risk <- predictRisk(fit, mgus[!odd, ], times, cause = cause)
  judge("mgus2", c("progressed", "dead")[cause], mgus[!odd, ], risk, times, cause)
}
write.csv(do.call(rbind, lines), "validation.csv", row.names = FALSE)
