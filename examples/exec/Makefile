# An ordinary project, which knows nothing of fragprobe.
CAPABILITY := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr -d .)
FLAGS = -O2 -gencode arch=compute_$(CAPABILITY),code=sm_$(CAPABILITY)

test: build/test_transpose
	$<

test-broken: build/test_broken
	$<

build/test_broken: FLAGS += -DBROKEN
build/test_transpose build/test_broken: test_transpose.cpp transpose.cu
	mkdir -p build
	nvcc $(FLAGS) $^ -o $@
