# Builds the programs that test_answers.py compares with a card. `make -s answers` prints what they answer.
DRIVER_GROUPS = contexts modules memory pools graphs
LIBRARY_GROUPS = matrices types epilogues fp8 random
IMAGES = loaded.ptx loaded.cubin loaded.fatbin older.ptx older.cubin newer.ptx caller.ptx callee.ptx

all: library_calls driver_calls $(IMAGES)

answers:
	for group in $(DRIVER_GROUPS); do echo "== $$group"; timeout 120 ./driver_calls $$group; done
	for group in $(LIBRARY_GROUPS); do echo "== $$group"; timeout 120 ./library_calls $$group | grep -v "On entry to"; done

driver_calls: driver_calls.cu
	nvcc -w -gencode arch=compute_90,code=sm_90 $< -o $@ -lcuda -lnvrtc
library_calls: library_calls.cu
	nvcc -w -arch=sm_90 -c $< && nvcc library_calls.o -o $@ -lcublas -lcublasLt -lcurand

loaded.ptx: FLAGS = -ptx -arch=sm_90
loaded.cubin: FLAGS = -cubin -arch=sm_90
loaded.fatbin: FLAGS = -fatbin -gencode arch=compute_90a,code=sm_90a -Xfatbin=-compress-all
older.ptx: FLAGS = -ptx -arch=sm_80
older.cubin: FLAGS = -cubin -arch=sm_80
newer.ptx: FLAGS = -ptx -arch=sm_100
caller.ptx: FLAGS = -ptx -arch=sm_80 -rdc=true -DCALLER
callee.ptx: FLAGS = -ptx -arch=sm_80 -rdc=true -DCALLEE
$(IMAGES): loaded.cu
	nvcc $(FLAGS) $< -o $@
