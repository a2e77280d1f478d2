#!/bin/sh
# Prints layouts.cuh:  sh generate.sh > layouts.cuh
set -e
scores=wmma.m16n16k16.c.f32@sm_80
echo '#pragma once'
echo
fragprobe reduce $scores --over cols --op max --emit cuda --name row_max --source atlas
echo
fragprobe reduce $scores --over cols --op sum --emit cuda --name row_sum --source atlas
echo
fragprobe convert $scores wmma.m16n16k16.a.f16.row --emit cuda --name to_operand --source atlas
