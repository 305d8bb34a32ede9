// A model of the archive in risc0-sys: the same names, in an object that the prover needs for other reasons.
// Being called is a failure. With VERSION_5 it lacks the function that risc0-sys 5 dropped.
#include <stdio.h>
#include <stdlib.h>

#define ORIGINAL(name)                                 \
    void name(void) {                                  \
        fputs("the original " #name " ran\n", stderr); \
        exit(3);                                       \
    }

ORIGINAL(sppark_poseidon2_fold)
ORIGINAL(sppark_poseidon2_rows)
ORIGINAL(sppark_calc_prefix_operation)
ORIGINAL(supra_poly_divide)
ORIGINAL(sppark_batch_iNTT)
ORIGINAL(sppark_batch_NTT)
ORIGINAL(sppark_batch_zk_shift)
ORIGINAL(sppark_batch_expand)
ORIGINAL(risc0_zkp_cuda_fri_fold)
#ifndef VERSION_5
ORIGINAL(sppark_init)
#endif
