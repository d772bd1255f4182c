"""MMDetection 3 and MMYOLO configs. Only mmengine is needed, which is imported late and needs no torch."""
