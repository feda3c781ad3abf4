# Magisk sources this when it has unpacked the module, with no file executable.
set_perm "$MODPATH/tmpc-launch" 0 0 0755
"$MODPATH/tmpc-launch" check >/dev/null ||
    ui_print "! The clocks cannot be opened now. Was the profile made on this phone?"
