# Runs the manual's recipe for invoices, for t/gapless/clients.pl.
#
# Usage: ruby rails_invoices.rb USAGE [MIGRATION]

require "active_record"

usage, migration = ARGV
ActiveRecord::Base.establish_connection(adapter: "postgresql")
ActiveRecord::Migration.verbose = false

if migration
  eval(migration)
  CreateInvoices.migrate(:up)
end

class Invoice < ActiveRecord::Base; end

puts "finalised #{eval(usage)}"

invoice = Invoice.create!(tenant_id: 7, status: "final")
invoice.update!(status: "paid")
puts "updated #{invoice.reload.number}"
