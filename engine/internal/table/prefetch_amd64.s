#include "textflag.h"

TEXT ·Prefetch(SB), NOSPLIT, $0-32
	MOVQ addresses_base+0(FP), SI
	MOVQ addresses_len+8(FP), CX
	MOVQ reach+24(FP), BX

next:
	SUBQ       $1, CX
	JLT        done
	MOVQ       (SI), AX
	ADDQ       $8, SI
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	JMP        next

done:
	RET
