# Runs a script with UTF-8 on its streams, and reports the variables that it changed. It has to work in 5.1 and in 7.
$__runwardScript = $env:__RUNWARD_SCRIPT
$__runwardReport = $env:__RUNWARD_REPORT
$env:__RUNWARD_SCRIPT = $env:__RUNWARD_REPORT = $null
try {
    $global:OutputEncoding = [Text.UTF8Encoding]::new($false)
    [Console]::OutputEncoding = $global:OutputEncoding
    [Console]::InputEncoding = $global:OutputEncoding
} catch {}
$global:ProgressPreference = 'SilentlyContinue'
if ($__runwardReport) { $__runwardBefore = [Environment]::GetEnvironmentVariables() }

& $__runwardScript @args
$__runwardCode = if ($?) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }

if ($__runwardReport) {
    $after = [Environment]::GetEnvironmentVariables()
    $changes = @{}
    foreach ($name in $__runwardBefore.get_Keys()) {
        if (-not $after.Contains($name)) { $changes[$name] = $null }
    }
    foreach ($name in $after.get_Keys()) {
        if ($after[$name] -cne $__runwardBefore[$name]) { $changes[$name] = $after[$name] }
    }
    if ($changes.get_Count()) {
        $writer = [IO.StreamWriter]::new([IO.File]::Open($__runwardReport, 'Open', 'Write', 'ReadWrite, Delete'))
        $writer.Write((ConvertTo-Json -Compress @{ env = $changes }))
        $writer.Dispose()
    }
}
# `exit` would drop a table whose columns are still being measured.
$Host.SetShouldExit($__runwardCode)
