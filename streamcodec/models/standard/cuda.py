from streamcodec.models.standard.compiled import CompiledNetworks
def CudaNetworks(w,g,d): return CompiledNetworks(w,g)
