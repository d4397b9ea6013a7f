hello = executable('hello', cuda.process('hello.cu', extra_args: sluice_cuda_args), dependencies: sluice_dep)
