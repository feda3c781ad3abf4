#!/system/bin/sh
# Magisk runs this at the boot after the module is removed, when no clock is held.
rm -rf /data/adb/tmpc /data/local/tmp/tmpc.sock
