/* Stops the link of a RISC Zero whose entry points have other parameters.
 *
 * A linker sees only names, and risc0-sys 5 put a stream before the parameters of the same names. That
 * version also dropped sppark_init, which every earlier one has. All of them have the second symbol, so a
 * program with neither, such as a build script, is no prover and passes. The link flags ask for both
 * symbols, which brings them in from RISC Zero's archive if it has them.
 */
ASSERT(DEFINED(sppark_init) || !DEFINED(risc0_zkp_cuda_fri_fold),
       "hashmill stands in for risc0-sys 1.x only (RISC Zero up to 3.0); this version's entry points take other parameters")
