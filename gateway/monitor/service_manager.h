/* What systemd hears from a unit of Type=notify. Without one, nothing happens. */
#pragma once

/* `systemctl start` returns once this has been called. */
void service_manager_tell_ready(void);
