"""The kernels. Installed as `fragprobe.cuda`."""
