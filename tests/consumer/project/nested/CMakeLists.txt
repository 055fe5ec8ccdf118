pooltune_add_kernels(1d.avg CONFIG avg.yaml BUDGET 100ms ${RUNTIME})
