#!/system/bin/sh
# Magisk runs this as root at each boot. Nothing else would restart the service, so it does.
MODDIR=${0%/*}
STATE=/data/adb/tmpc # only root can change it, unlike /data/local/tmp
SHELL_GROUP=2000

# The vendor's scripts set their own governors and limits until then.
resetprop -w sys.boot_completed 0
mkdir -p "$STATE"
[ -e "$STATE/settings.toml" ] || cp "$MODDIR/settings.toml" "$STATE"

until [ -e "$MODDIR/disable" ] || [ -e "$MODDIR/remove" ]; do
    "$MODDIR/tmpc-launch" serve --state-dir "$STATE" --group $SHELL_GROUP 2>"$STATE/log" && break
    "$MODDIR/tmpc-launch" restore 2>>"$STATE/log"
    sleep 5
done
