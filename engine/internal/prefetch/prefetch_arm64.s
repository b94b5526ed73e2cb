#include "textflag.h"

TEXT ·Load(SB), NOSPLIT, $0-24
	MOVD spans_base+0(FP), R2
	MOVD spans_len+8(FP), R3

span:
	CBZ   R3, done
	SUB   $1, R3
	LDP.P 16(R2), (R0, R1)

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	PRFM (R1), PLDL1KEEP
	B    span

done:
	RET
