//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Y0 to Y3 hold the hashes of the 32 lanes, Y14 the keys' length and Y15 the multiplier.
#define ROW 128
#define ALL(step) step(0, Y0); step(32, Y1); step(64, Y2); step(96, Y3)

#define MIX(at, h) VPMULLD at(SI), Y15, h; VPSRLD $24, h, Y4; VPXOR Y4, h, h; VPMULLD Y15, h, h; VMOVDQU h, at(SI)
#define ZERO(at, h) VPXOR h, h, h
#define SEED(at, h) VPXOR Y14, h, h
#define ABSORB(at, h) VPMULLD Y15, h, h; VPXOR at(SI), h, h
#define TAIL(at, h) VPXOR (block_tails+at)(AX), h, h; VPMULLD Y15, h, h
#define FINISH(at, h) \
	VPSRLD $13, h, Y4; VPXOR Y4, h, h; VPMULLD Y15, h, h; VPSRLD $15, h, Y4; VPXOR Y4, h, h; \
	VPABSD h, Y4; VMOVDQU Y4, at(DI)

// func hashAVX2(b *block)
TEXT ·hashAVX2(SB), NOSPLIT, $0-8
	MOVQ         b+0(FP), AX
	MOVQ         block_size(AX), BX
	VMOVD        BX, X14
	VPBROADCASTD X14, Y14
	MOVL         $const_multiplier, CX
	VMOVD        CX, X15
	VPBROADCASTD X15, Y15

	// The words in use lie from R8 up to R9.
	LEAQ  block_words(AX), R8
	MOVQ  BX, R9
	SHRQ  $2, R9
	IMULQ $ROW, R9
	ADDQ  R8, R9
	MOVQ  R8, SI

mix:
	CMPQ SI, R9
	JEQ  mixed
	ALL(MIX)
	ADDQ $ROW, SI
	JMP  mix

mixed:
	ALL(ZERO)
	LEAQ block_hashes(AX), DI
	MOVQ $const_hashesPerKey, CX

hash:
	ALL(SEED)
	MOVQ R8, SI

word:
	CMPQ SI, R9
	JEQ  tail
	ALL(ABSORB)
	ADDQ $ROW, SI
	JMP  word

tail:
	TESTQ $3, BX
	JZ    finish
	ALL(TAIL)

finish:
	ALL(FINISH)
	ADDQ $ROW, DI
	DECQ CX
	JNZ  hash
	VZEROUPPER
	RET
