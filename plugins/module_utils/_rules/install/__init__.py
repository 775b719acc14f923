"""Private. What must hold before the control plane is installed, upgraded or taken over."""
