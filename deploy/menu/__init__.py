"""The kitchen's menu: from a spreadsheet to the choices that the recogniser has."""
