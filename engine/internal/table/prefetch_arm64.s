#include "textflag.h"

TEXT ·Prefetch(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R2
	MOVD addresses_len+8(FP), R3
	MOVD reach+24(FP), R4

next:
	CBZ    R3, done
	SUB    $1, R3
	MOVD.P 8(R2), R0
	ADD    R0, R4, R1
	PRFM   (R0), PLDL1KEEP
	PRFM   (R1), PLDL1KEEP
	B      next

done:
	RET
