#include "textflag.h"

TEXT ·Load(SB), NOSPLIT, $0-24
	MOVQ spans_base+0(FP), SI
	MOVQ spans_len+8(FP), CX

span:
	SUBQ $1, CX
	JLT  done
	MOVQ (SI), AX
	MOVQ 8(SI), BX
	ADDQ $16, SI

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JCS        line
	PREFETCHT0 (BX)
	JMP        span

done:
	RET
