//go:build !purego

#include "textflag.h"

// Moves 16 bytes in each lane of Y on by a stride, and adds those that are there.
#define FOLD(offset, Y) \
	VPCLMULQDQ $0x00, Y0, Y, Y5 \
	VPCLMULQDQ $0x11, Y0, Y, Y  \
	VPXOR      offset(SI), Y5, Y5 \
	VPXOR      Y5, Y, Y

// func foldAVX2(state *[foldStride]byte, data []byte)
TEXT ·foldAVX2(SB), NOSPLIT, $0-32
	MOVQ        state+0(FP), DI
	MOVQ        data_base+8(FP), SI
	MOVQ        data_len+16(FP), CX
	MOVQ        $0x1e88ef372, AX // x^(1024+32) modulo the polynomial, bit-reversed
	MOVQ        $0x14a7fe880, BX // x^(1024-32)
	VMOVQ       AX, X0
	VPINSRQ     $1, BX, X0, X0
	VINSERTI128 $1, X0, Y0, Y0
	VMOVDQU     (DI), Y1
	VMOVDQU     32(DI), Y2
	VMOVDQU     64(DI), Y3
	VMOVDQU     96(DI), Y4

loop:
	FOLD(0, Y1)
	FOLD(32, Y2)
	FOLD(64, Y3)
	FOLD(96, Y4)
	ADDQ $128, SI
	SUBQ $128, CX
	JNZ  loop

	VMOVDQU Y1, (DI)
	VMOVDQU Y2, 32(DI)
	VMOVDQU Y3, 64(DI)
	VMOVDQU Y4, 96(DI)
	VZEROUPPER
	RET
