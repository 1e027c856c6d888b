# Simulates turnbull.csv, and records survfit's curve for it in turnbull_survfit.csv. Run in this folder.
library(survival)
set.seed(1)
n <- 150
life <- round(rweibull(n, 1.5, 10), 1)
visits <- t(apply(matrix(sample(2:5, 4 * n, TRUE), n), 1, cumsum))
lower <- apply(ifelse(visits < life, visits, 0), 1, max)
upper <- apply(ifelse(visits >= life, visits, Inf), 1, min)
exact <- is.finite(upper) & runif(n) < 0.1
lower[exact] <- upper[exact] <- life[exact]
rows <- data.frame(lower = ifelse(lower > 0, lower, NA), upper = ifelse(is.finite(upper), upper, NA),
                   weight = sample(1:3, n, TRUE))
write.csv(rows, "turnbull.csv", row.names = FALSE)
fit <- survfit(Surv(lower, upper, type = "interval2") ~ 1, rows, weights = weight)
# survfit puts each fall at the middle of its innermost interval, so the curve is read at the bounds.
time <- sort(unique(c(rows$lower, rows$upper)))
write.csv(data.frame(time, survival = summary(fit, time, extend = TRUE)$surv), "turnbull_survfit.csv",
          row.names = FALSE)
