from tools.dashboard.document import FILE, dashboard_json

FILE.write_text(dashboard_json())
