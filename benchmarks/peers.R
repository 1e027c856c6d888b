# Fit one R peer and write its hazard on the test grid.
# Usage: Rscript peers.R mgcv|hare TRAIN.csv TEST.csv TIMES.csv OUT.csv   (prints fit seconds)
suppressMessages({library(survival); library(data.table); library(mgcv); library(polspline)})
args <- commandArgs(TRUE)
train <- as.data.frame(fread(args[2])); test <- as.data.frame(fread(args[3]))
times <- fread(args[4])$time
xs <- names(test)
grid <- test[rep(seq_len(nrow(test)), length(times)), , drop = FALSE]
grid$time <- rep(times, each = nrow(test))

fit_mgcv <- function() {  # piecewise-exponential additive model on 30 intervals
  cuts <- unique(c(0, quantile(train$time[train$event == 1], 1:29 / 30), max(train$time)))
  ped <- survSplit(Surv(time, event) ~ ., train, cut = cuts[-c(1, length(cuts))], episode = "piece")
  ped$exposure <- log(ped$time - ped$tstart)
  ped$time <- (cuts[ped$piece] + cuts[ped$piece + 1]) / 2
  values <- vapply(train[xs], function(x) length(unique(x)), 1L)
  binary <- values < 5  # these cannot carry a spline
  terms <- c("s(time, bs='cr')", sprintf("s(%s, bs='cr', k=%d)", xs[!binary], pmin(values[!binary], 10L)),
             sprintf("ti(time, %s)", xs[!binary]), xs[binary], sprintf("ti(time, by=%s)", xs[binary]))
  fit <- bam(reformulate(c(terms, "offset(exposure)"), "event"), poisson, ped,
             discrete = TRUE, select = length(xs) > 1, nthreads = as.integer(Sys.getenv("OMP_NUM_THREADS", "2")))
  function() predict(fit, cbind(grid, exposure = 0), type = "response")
}
fit_hare <- function() {
  fit <- hare(train$time, train$event, as.matrix(train[xs]))
  function() hhare(grid$time, as.matrix(grid[xs]), fit)
}

seconds <- system.time(hazard <- get(paste0("fit_", args[1]))())[["elapsed"]]
fwrite(as.data.frame(matrix(hazard(), nrow(test))), args[5])
cat(seconds, "\n")
