#!/bin/sh
# Compiles the test kernels. The results are checked in, so that the tests need no compiler.
set -e
cd "$(dirname "$0")"
glslangValidator --quiet -g0 --target-env vulkan1.0 saxpy.comp -o saxpy.1.0.spv
glslangValidator --quiet -g0 --target-env vulkan1.2 saxpy.comp -o saxpy.1.5.spv
glslangValidator --quiet -g0 --target-env vulkan1.2 layouts.comp -o layouts.1.5.spv
glslangValidator --quiet -g0 --target-env vulkan1.3 layouts.comp -o layouts.1.6.spv
glslangValidator --quiet -g0 --target-env vulkan1.2 image.comp -o image.1.5.spv
